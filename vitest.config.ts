import { configDefaults, defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['src/**/*.test.ts', 'test/**/*.test.ts'],
    // `npm run test:ui` needs a browser, and `npm run test:upgrade` the git history.
    exclude: [...configDefaults.exclude, 'test/ui/**', 'test/upgrade/**'],
    // Generous, because nothing here is a timed test and CI machines are slow.
    testTimeout: 60_000,
    hookTimeout: 180_000,
  },
})
