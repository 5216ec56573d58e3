import type { Definition } from '../contract/contract.js'
import type { Version } from '../contract/version.js'
import type { Histories } from '../registry/history.js'
import { type Place, survey } from '../registry/registry.js'
import { storedSide } from '../shape/stored-side.js'
import { queuesIn } from '../write-behind/report.js'
import { checkAgainstRef, readLockAt } from './check-git.js'
import { checkAgainstLock, checkGone, isEdited, isSettled } from './check-lock.js'
import { planPublication, retirementNotes } from './check-store.js'
import { judgeCorrected } from './corrections.js'
import { error, type Finding, type Report, toReport } from './finding.js'
import { uncheckedNotes } from './generate/unchecked.js'
import type { Code } from './load.js'
import type { Project } from './project.js'
import { declaredStep, recordCode } from './records.js'
import { judgeSteps } from './steps/judge.js'

export interface CheckOptions {
  /** A git ref whose lock this one must extend. */
  readonly against?: string | undefined
  readonly place?: Place | undefined
  /** Also gives the notes on versions that are locked already. */
  readonly notes?: boolean | undefined
}

export async function checkProject(project: Project, options: CheckOptions = {}): Promise<Report> {
  const { against, place, notes } = options
  const { code, lock, lockFile } = project
  const names = new Set(code.contracts.map(({ name }) => name))
  const atRef = against === undefined ? undefined : readLockAt(lockFile, against)
  // To the reviewer of a branch, a version is new until the ref has it.
  const noted = notes ? undefined : (atRef?.theirs ?? lock)
  const findings = [
    ...checkCode(code, lock, noted),
    ...[...lock].flatMap(([name, { versions }]) => (names.has(name) ? [] : checkGone(name, versions))),
    ...(atRef ? checkAgainstRef(lockFile, lock, atRef) : []),
  ]
  if (place) {
    const seen = await survey(place)
    // An edited version has its finding already, and would conflict with the published one too.
    const isReadable = (it: Version): boolean =>
      !isUndescribed(code, it) && !isEdited(it, lock.get(it.contract)?.versions ?? [])
    const readable = chainsOf(code).filter(({ versions }) => versions.every(isReadable))
    const next = recordCode(readable, lock, false)
    findings.push(
      ...located(code, planPublication(next, seen, await queuesIn(place, next.keys())).findings),
      ...located(code, retirementNotes(next, seen)),
    )
  }
  return toReport(findings.map((it) => ({ ...it, file: it.file ?? lockFile.name })))
}

/**
 * Everything that can be said of the code alone, and with a `lock`, of how the two agree.
 *
 * @param noted A lock whose versions need no notes: they were shown when it was written.
 */
export function checkCode(code: Code, lock: Histories | undefined, noted: Histories | undefined): Finding[] {
  return chainsOf(code).flatMap((contract) => {
    const isJudged = ({ version }: Finding): boolean =>
      !contract.versions.some((it) => it.number === version && isUndescribed(code, it))
    const findings = [
      ...(lock ? checkAgainstLock(contract, lock.get(contract.name)).filter(isJudged) : []),
      ...checkSteps(code, contract, lock, noted),
      ...duplicates(code, contract),
    ]
    return located(code, findings, [contract]).sort((a, b) => (a.version ?? 0) - (b.version ?? 0))
  })
}

function checkSteps(
  code: Code,
  contract: Definition,
  lock: Histories | undefined,
  noted: Histories | undefined,
): Finding[] {
  const { name, versions } = contract
  const problemsAt = versions.map((it) => code.problems.get(it) ?? [])
  const judge = (judged: Definition): Finding[] =>
    judgeSteps(judged, (it) => problemsAt[judged.versions.indexOf(it)] ?? [])
  const findings = [
    ...judgeCorrected(contract, lock?.get(name), judge),
    ...versions.flatMap((it) => (isUndescribed(code, it) ? [] : uncheckedNotes(it, storedSide(it.shape)))),
  ]
  const wasEdited = (it: Version | undefined): boolean =>
    it !== undefined && isEdited(it, lock?.get(name)?.versions ?? [])
  return findings.filter(({ rule, severity, version: number }) => {
    const version = versions.findLast((it) => it.number === number)
    if (!version || rule === 'unsupported-schema') return true
    // The steps into and out of an edited version were written for its locked shape, which `new` gives back.
    if (wasEdited(version) || wasEdited(version.previous)) return false
    return severity === 'error' || !noted || !isSettled(version, noted.get(name)?.versions ?? [])
  })
}

const chains = new WeakMap<Code, Definition[]>()

/** One chain for each name, in order of name: the longest, if there are several. */
export function chainsOf(code: Code): Definition[] {
  const known = chains.get(code)
  if (known) return known
  const byLength = code.contracts.toSorted((a, b) => lengthOf(b) - lengthOf(a)).reverse()
  const chosen = [...new Map(byLength.map((it) => [it.name, it])).values()].sort((a, b) =>
    a.name < b.name ? -1 : 1,
  )
  chains.set(code, chosen)
  return chosen
}

/** Where a name has both kinds of contract, the numbered one is what the lock is held to. */
function lengthOf({ versions }: Definition): number {
  return versions[0]?.auto ? 0 : versions.length
}

export function isUndescribed(code: Code, version: Version): boolean {
  return Boolean(code.problems.get(version)?.some(({ rule }) => rule === 'unsupported-schema'))
}

/** A chain that repeats the start of the chosen one, as a compiled copy of it does, is no rival. */
function duplicates(code: Code, chosen: Definition): Finding[] {
  const print = (version: Version | undefined): string =>
    JSON.stringify(version && [version.number, version.shapeId, declaredStep(version)])
  const namesakes = code.contracts.filter(({ name }) => name === chosen.name)
  const continued = new Set(namesakes.flatMap(({ versions }) => versions.slice(0, -1)))
  return namesakes.flatMap((other) => {
    if (other === chosen || continued.has(other.versions.at(-1) as Version)) return []
    const fork = other.versions.find((version, at) => print(version) !== print(chosen.versions[at]))
    if (!fork) return []
    const first = code.locations.get(chosen.versions.at(-1) as Version)
    const finding = error('duplicate-contract', fork, {
      message: `Two different contracts are named ${chosen.name}, and would share their keys.${first ? ` The other is at ${first.file}:${first.line}.` : ''}`,
      fix: 'Rename one, or declare the versions once and import them.',
    })
    return [{ ...finding, ...code.locations.get(fork) }]
  })
}

/** Points each finding at its version's `.version()` call. */
function located(code: Code, findings: readonly Finding[], among = chainsOf(code)): Finding[] {
  return findings.map((finding) => {
    const versions = among.find(({ name }) => name === finding.contract)?.versions
    const version =
      finding.version === undefined
        ? versions?.[0]
        : versions?.findLast((it) => it.number === finding.version)
    return finding.file ? finding : { ...finding, ...(version && code.locations.get(version)) }
  })
}
