import type { Version } from '../../contract/version.js'
import { error, type Finding } from '../finding.js'
import { fixFor } from './by-running.js'
import { fewSamplesOf, vetted } from './samples.js'
import { type Direction, functionOf, Trial } from './trial.js'

/** A value on its way through the versions. */
interface Traveller {
  readonly origin: Version
  readonly witness: unknown
  readonly value: unknown
}

/**
 * Carries each version's values through all the later steps, or all the earlier ones. One step's output
 * can be a corner of the next one's input that no generator would find.
 */
export function judgeAcross(
  versions: readonly Version[],
  direction: Direction,
  isSound: (step: Version) => boolean,
): Finding[] {
  const steps = direction === 'up' ? versions.slice(1) : versions.slice(1).reverse()
  if (steps.length < 2 || !steps.some(({ step }) => functionOf(step, direction))) return []
  const findings: Finding[] = []
  let groups: Traveller[][] = []

  for (const version of steps) {
    // What a broken step gives means nothing, and a reload takes no value further.
    const { reload, down } = version.step
    const reloads = direction === 'up' ? reload : down === 'reload' || version.dropsWithoutDown
    if (!isSound(version) || reloads) {
      groups = []
      continue
    }
    const origin = direction === 'up' ? (version.previous as Version) : version
    const trial = new Trial(version, direction)
    const own = fewSamplesOf(origin, functionOf(version.step, direction))
    const fresh = carry(
      trial,
      own.map((value) => ({ origin, witness: value, value })),
    ).arrived
    const carried = groups.map((group) => carry(trial, group))
    const broken = carried.findLast(({ finding }) => finding)?.finding
    const lost = groups.findLast((group, at) => group.length > 0 && carried[at]?.arrived.length === 0)?.[0]
    if (broken) findings.push(broken)
    else if (lost && fresh.length > 0) findings.push(deadEnd(trial, lost))
    groups = [...carried.map(({ arrived }) => arrived), fresh]
  }
  return findings
}

function carry(trial: Trial, group: readonly Traveller[]): { arrived: Traveller[]; finding?: Finding } {
  const { version, direction } = trial
  const arrived: Traveller[] = []
  for (const traveller of group) {
    const outcome = trial.cross(traveller.value)
    if (outcome.kind === 'value') arrived.push({ ...traveller, value: outcome.value })
    if (outcome.kind !== 'fault') continue
    const { origin, witness } = traveller
    if (vetted(origin, witness)[0] !== witness) continue
    const message = `${version.label}: on a v${origin.number} value that has come through the steps between, \`${direction}\` ${outcome.what}.`
    const details = { path: outcome.path, message, witness, fix: fixFor(outcome) }
    return { arrived, finding: error('transitive-break', version, details) }
  }
  return { arrived }
}

function deadEnd({ version, direction }: Trial, { origin, witness }: Traveller): Finding {
  const reader = direction === 'up' ? version : (version.previous as Version)
  return error('transitive-break', version, {
    message: `${version.label}: each step passes alone, but v${reader.number} code can read no v${origin.number} entry: what the steps between make of one has no v${reader.number} form.`,
    witness,
    fix: `Make the steps between agree, or delete v${Math.min(origin.number, reader.number)} from the contract if it is retired.`,
  })
}
