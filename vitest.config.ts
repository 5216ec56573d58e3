import { configDefaults, defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['src/**/*.test.ts', 'test/**/*.test.ts'],
    // These have scripts of their own, such as `npm run test:ui`.
    exclude: [
      ...configDefaults.exclude,
      'test/ui/**',
      'test/upgrade/**',
      'test/libraries/**',
      'test/generate/**',
      'test/hosts/**',
      'test/postgres/**',
      'test/runtimes/**',
      'test/regions/servers/**',
      'test/write-behind/servers/**',
    ],
    // Vitest would leave a core free, but many of these tests only wait for a server or a process.
    maxWorkers: '100%',
    // Generous, because nothing here is a timed test and CI machines are slow.
    testTimeout: 60_000,
    hookTimeout: 180_000,
  },
})
