import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['test/write-behind/servers/*.test.ts'],
    globalSetup: 'test/postgres/support/programs.ts',
    maxWorkers: '100%',
    testTimeout: 90_000,
    hookTimeout: 180_000,
  },
})
