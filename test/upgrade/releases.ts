import { createRequire } from 'node:module'
import { resolve } from 'node:path'
import { RELEASE_FOLDER } from './build-release.js'

/** One build of the package, as a user has it: its exports and its command. */
export interface Release {
  readonly name: string
  readonly stillwarm: typeof import('../../src/index.js')
  readonly redis: typeof import('../../src/store/redis/index.js')
  /** The path of the `stillwarm` command. */
  readonly bin: string
}

function load(name: string, folder: string): Release {
  // A package may ask for itself by name, and then gets only what its `exports` offer.
  const require = createRequire(resolve(folder, 'package.json'))
  return {
    name,
    stillwarm: require('stillwarm'),
    redis: require('stillwarm/redis'),
    bin: resolve(folder, require('stillwarm/package.json').bin.stillwarm),
  }
}

export const released = load('0.1.0', RELEASE_FOLDER)
export const workingTree = load('the working tree', '.')

/** Each release in each role. */
export const DIRECTIONS = [
  [released, workingTree],
  [workingTree, released],
] as const
