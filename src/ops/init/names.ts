import { readFileSync } from 'node:fs'
import { globSync } from 'tinyglobby'

const SOURCES = '**/*.{ts,tsx,mts,cts,js,jsx,mjs,cjs}'
const NOT_SOURCES = ['**/node_modules/**', '{dist,build,out,coverage}/**']
/** `user.name`, `name: …` or `name?: …`. */
const PROPERTY = /\.([\w$]+)|\b([\w$]+)['"]?[?!]?:/g

/** The words that a project's own code uses as names of properties. Writing one of them again reveals nothing. */
export function propertyNamesIn(cwd: string): Set<string> {
  const names = new Set<string>()
  for (const file of globSync(SOURCES, { cwd, absolute: true, ignore: NOT_SOURCES })) {
    for (const [, read, declared] of readFileSync(file, 'utf8').matchAll(PROPERTY))
      names.add((read ?? declared) as string)
  }
  return names
}
