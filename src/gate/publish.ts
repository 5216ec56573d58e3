import { StoreError } from '../base/errors.js'
import type { Histories } from '../registry/history.js'
import { type Place, replaceRegistry, survey } from '../registry/registry.js'
import { queuesIn } from '../write-behind/report.js'
import { checkProject } from './check.js'
import { planPublication } from './check-store.js'
import { type Finding, InputError, toReport } from './finding.js'
import { changesBetween, type Recorded } from './lock.js'
import { contractFilesOf, generatedTypesOf, openLock, openProject, type ProjectOptions } from './project.js'

export interface PublishOptions {
  /** Drops versions whose entries may still be cached. */
  readonly force?: boolean | undefined
  /** Skips the check of the code against the lock. */
  readonly lockOnly?: boolean | undefined
}

const FORCEABLE: readonly Finding['rule'][] = ['version-still-cached', 'retirement-unknown']
const ATTEMPTS = 20

/** Checks the code, if the deploy has it at hand, and publishes the lock. */
export async function publishProject(
  options: ProjectOptions & PublishOptions,
  place: Place,
): Promise<Recorded & { readonly checkedCode: boolean }> {
  const opened = openLock(options)
  const { lock, lockFile } = opened
  const checkedCode =
    !options.lockOnly && (!!options.contracts || contractFilesOf(opened, undefined).length > 0)
  if (checkedCode) {
    const report = await checkProject(await openProject(options))
    if (!report.ok) return { ...report, changes: [], checkedCode }
  }
  // Code that passes with an empty lock has only `.auto()` contracts and wraps, which are never published.
  const needsNoLock = checkedCode || (!options.lockOnly && generatedTypesOf(opened).size > 0)
  if (lock.size === 0 && needsNoLock) return { ...toReport([]), changes: [], checkedCode }
  if (lock.size === 0)
    throw new InputError(`Found no contract in ${lockFile.name}. Run \`stillwarm lock\` first.`)
  return { ...(await publish(lock, place, options)), checkedCode }
}

export async function publish(
  lock: Histories,
  place: Place,
  { force }: PublishOptions = {},
): Promise<Recorded> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const seen = await survey(place)
    const { findings, contracts } = planPublication(lock, seen, await queuesIn(place, lock.keys()))
    const report = toReport(
      findings.map((it) =>
        force && FORCEABLE.includes(it.rule) ? { ...it, severity: 'note', fix: undefined } : it,
      ),
    )
    if (!report.ok) return { ...report, changes: [] }
    const changes = changesBetween(seen.published?.contracts ?? new Map(), contracts)
    if (changes.length === 0 || (await replaceRegistry(place, seen, contracts))) return { ...report, changes }
  }
  throw new StoreError(`Other deploys changed the registry ${ATTEMPTS} times during this one. Run it again.`)
}
