import { defineConfig } from 'vitest/config'

// Apart from `npm test`, since these need the git history.
export default defineConfig({
  test: {
    include: ['test/upgrade/*.test.ts'],
    globalSetup: 'test/upgrade/build-release.ts',
    testTimeout: 60_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 30_000, interval: 20 } },
  },
})
