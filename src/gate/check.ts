import type { Definition } from '../contract/contract.js'
import type { Version } from '../contract/version.js'
import type { Histories } from '../registry/history.js'
import { type Place, survey } from '../registry/registry.js'
import { checkAgainstRef } from './check-git.js'
import { checkAgainstLock, checkDeleted } from './check-lock.js'
import { planPublication, retirementNotes } from './check-store.js'
import { judgeCorrected } from './corrections.js'
import { error, type Finding, type Report, toReport } from './finding.js'
import type { Code } from './load.js'
import type { Project } from './project.js'
import { declaredStep, recordCode } from './records.js'
import { judgeSteps } from './steps/judge.js'

export interface CheckOptions {
  /** A git ref whose lock this one must extend. */
  readonly against?: string | undefined
  readonly place?: Place | undefined
}

export async function checkProject(project: Project, { against, place }: CheckOptions = {}): Promise<Report> {
  const { code, lock, lockFile } = project
  const names = new Set(code.contracts.map(({ name }) => name))
  const findings = [
    ...checkCode(code, lock),
    ...[...lock].flatMap(([name, { versions }]) => (names.has(name) ? [] : checkDeleted(name, versions))),
    ...(against === undefined ? [] : checkAgainstRef(lockFile, lock, against)),
  ]
  if (place) {
    const seen = await survey(place)
    const readable = chainsOf(code).filter(({ versions }) => !versions.some((it) => isUndescribed(code, it)))
    const next = recordCode(readable, lock, false)
    findings.push(
      ...located(code, planPublication(next, seen).findings),
      ...located(code, retirementNotes(next, seen)),
    )
  }
  return toReport(findings.map((it) => ({ ...it, file: it.file ?? lockFile.name })))
}

/** Everything that can be said of the code alone, and with a `lock`, of how the two agree. */
export function checkCode(code: Code, lock: Histories | undefined): Finding[] {
  return chainsOf(code).flatMap((contract) => {
    const isJudged = ({ version }: Finding): boolean =>
      !contract.versions.some((it) => it.number === version && isUndescribed(code, it))
    const problemsAt = contract.versions.map((it) => code.problems.get(it) ?? [])
    const judge = (judged: Definition): Finding[] =>
      judgeSteps(judged, (it) => problemsAt[judged.versions.indexOf(it)] ?? [])
    const findings = [
      ...(lock ? checkAgainstLock(contract, lock.get(contract.name)).filter(isJudged) : []),
      ...judgeCorrected(contract, lock?.get(contract.name), judge),
      ...duplicates(code, contract),
    ]
    return located(code, findings, [contract]).sort((a, b) => (a.version ?? 0) - (b.version ?? 0))
  })
}

const chains = new WeakMap<Code, Definition[]>()

/** One chain for each name, in order of name: the longest, if there are several. */
export function chainsOf(code: Code): Definition[] {
  const known = chains.get(code)
  if (known) return known
  const byLength = code.contracts.toSorted((a, b) => b.versions.length - a.versions.length).reverse()
  const chosen = [...new Map(byLength.map((it) => [it.name, it])).values()].sort((a, b) =>
    a.name < b.name ? -1 : 1,
  )
  chains.set(code, chosen)
  return chosen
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
