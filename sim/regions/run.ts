import { runBudget } from './budget.js'
import { runStaleness } from './staleness.js'
import { World } from './world.js'

export interface RegionsRun {
  readonly failure: string | undefined
  readonly steps: number
  /** Reads and origin calls that were checked. */
  readonly answers: number
}

/** Runs a fleet in three regions. One seed in four is a migration, and the others are reads and writes. */
export async function runRegions(seed: number, trace?: (line: string) => void): Promise<RegionsRun> {
  const world = new World(seed, trace)
  const { maxLag, replicaLag, isRough } = world
  world.note(JSON.stringify({ maxLag, replicaLag, isRough }))
  await (seed % 4 === 0 ? runBudget : runStaleness)(world)
  return { failure: world.failure, steps: world.steps, answers: world.answers }
}
