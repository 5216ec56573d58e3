import { defineConfig } from 'vitest/config'

// Apart from `npm test`, since these wait on real servers and real timers.
export default defineConfig({
  test: {
    include: ['test/regions/servers/*.test.ts'],
    testTimeout: 120_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 30_000, interval: 20 } },
  },
})
