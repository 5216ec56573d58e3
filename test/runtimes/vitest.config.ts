import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['test/runtimes/*.test.ts'],
    globalSetup: ['test/runtimes/install.ts', 'test/postgres/support/programs.ts'],
    // The three tests of an idle instance each spend a minute waiting, and the others run meanwhile.
    maxWorkers: 5,
    testTimeout: 150_000,
  },
})
