import type { Definition } from '../../contract/contract.js'
import type { Problem } from '../../contract/rules.js'
import type { Version } from '../../contract/version.js'
import { generate } from '../compat/index.js'
import { error, type Finding, note } from '../finding.js'
import { judgeAcross } from './across.js'
import { judgeFunction } from './by-running.js'
import { droppedFieldNotes, judgeShapes, lookalikeMembers, NO_OLD_READERS } from './by-shape.js'
import { judgeOldWrites } from './old-writes.js'
import { fromProblem } from './problems.js'
import { refusedValues } from './refusals.js'
import { type Direction, functionOf } from './trial.js'

/** With one of these, the step or the shape is not what its author meant, and judging it would mislead. */
const UNREADABLE: readonly Problem['rule'][] = ['unsupported-schema', 'malformed-step', 'version-number']

/** Holds every step of a contract to the contract's mode. */
export function judgeSteps(
  { versions, compatibility }: Definition,
  problemsOf: (version: Version) => readonly Problem[],
): Finding[] {
  const matters: Record<Direction, boolean> = {
    up: /^(BACKWARD|FULL)/.test(compatibility),
    down: /^(FORWARD|FULL)/.test(compatibility),
  }
  const findings: Finding[] = []
  const sound: Record<Direction, Set<Version>> = { up: new Set(), down: new Set() }

  for (const version of versions) {
    const problems = problemsOf(version)
    findings.push(...problems.map((problem) => fromProblem(version, problem)))
    const older = version.previous
    if (!older || problems.some(({ rule }) => UNREADABLE.includes(rule))) continue
    if (problemsOf(older).some(({ rule }) => rule === 'unsupported-schema')) continue

    for (const direction of ['up', 'down'] as const) {
      const found = judge(version, older, direction, matters[direction])
      const isRepeat = ({ rule, path }: Finding): boolean =>
        problems.some((it) => it.rule === rule && it.path === path)
      findings.push(...found.filter((it) => !isRepeat(it)))
      if (problems.length === 0 && found.every((it) => it.severity === 'note')) sound[direction].add(version)
    }
    if (sound.up.has(version) && sound.down.has(version)) findings.push(...judgeOldWrites(version, older))
  }

  for (const direction of ['up', 'down'] as const) {
    if (!matters[direction] || !compatibility.endsWith('_TRANSITIVE')) continue
    findings.push(...judgeAcross(versions, direction, (step) => sound[direction].has(step)))
  }
  return findings
}

function judge(version: Version, older: Version, direction: Direction, matters: boolean): Finding[] {
  const { step, label } = version
  // The runtime calls a function whatever the mode says, so it has to be sound in every mode.
  if (functionOf(step, direction)) return judgeFunction(version, older, direction, matters)
  if (!matters) return []
  if (direction === 'up' && !version.usesOlder) {
    const why = step.reload ? '' : ', since it adds fields that have no source'
    const message = `${label} reloads${why}: each older entry costs one load, under the budget of the origin "${version.contract}".`
    return [note('reload', version, { message })]
  }
  if (direction === 'down' && !version.writesViews) return [withoutView(version, older)]
  const breaks = judgeShapes(version, older, direction)
  if (breaks.every(({ severity }) => severity === 'note'))
    breaks.push(...refusedValues(version, older, direction))
  if (direction === 'up') return breaks
  const notes = [...lookalikeMembers(version, older), ...droppedFieldNotes(version, older)]
  return [...breaks, ...notes.filter(({ path }) => !breaks.some((it) => it.path === path))]
}

/** The steps for which `stepDown` writes no view, however alike the shapes are. */
function withoutView(version: Version, older: Version): Finding {
  const { step, label } = version
  if (step.down === 'reload') {
    const message = `${label} has \`down: 'reload'\`: v${older.number} code loads its own copy of every entry that v${version.number} code wrote, under its budget. Its loader must keep working for as long as that code may run.`
    return note('down-reloads', version, { message })
  }
  const [witness] = generate(version.shape, 1, 1)
  const cost = `so it writes no view, and v${older.number} code reloads every entry that v${version.number} code wrote, during a rollout and after a rollback`
  const addDown = `Add \`down\`, which may return undefined for some values.\n${NO_OLD_READERS}`
  if (step.up || step.reload) {
    const message = `${label} has \`${step.up ? 'up' : 'reload'}\` and no \`down\`, ${cost}.`
    return error(step.up ? 'up-without-down' : 'reload-without-down', version, {
      message,
      witness,
      fix: addDown,
    })
  }
  const path = version.hydrated.find((field) => older.hasField(field.path))?.path
  return error('rehydrate-without-down', version, {
    path,
    message: `${label} hydrates "${path}", which v${older.number} has too. Its meaning may have changed, ${cost}.`,
    witness,
    fix: `If the new value is right for older code too, add \`up: (it) => it, down: (it) => it\`. If not, convert it in \`down\`.\n${NO_OLD_READERS}`,
  })
}
