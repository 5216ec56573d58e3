import { inspect } from 'node:util'
import { StillwarmError } from '../base/errors.js'
import type { Problem } from '../contract/rules.js'

/** Rules that fail a check. These names are stable. */
export type ErrorRule =
  | Problem['rule']
  | 'duplicate-contract'
  | 'version-edited'
  | 'version-not-locked'
  | 'retirement-not-locked'
  | 'version-out-of-order'
  | 'history-rewritten'
  | 'field-renamed'
  | 'field-removed'
  | 'field-made-required'
  | 'field-made-optional'
  | 'type-changed'
  | 'enum-narrowed'
  | 'bound-narrowed'
  | 'bound-widened'
  | 'compatibility-unknown'
  | 'up-without-down'
  | 'reload-without-down'
  | 'rehydrate-without-down'
  | 'step-throws'
  | 'step-mutates-input'
  | 'step-not-deterministic'
  | 'step-result-does-not-fit'
  | 'step-result-refused'
  | 'step-never-applies'
  | 'constant-field'
  | 'field-lost'
  | 'transitive-break'
  | 'published-conflict'
  | 'fleet-conflict'
  | 'version-in-use'
  | 'version-still-cached'
  | 'retirement-unknown'
  | 'writes-queued'
  | 'types-outdated'
  | 'type-not-storable'
  | 'type-unresolved'
  | 'name-not-literal'

/** Rules that pass, with something worth knowing. */
export type NoteRule =
  | 'new-member'
  | 'step-declines'
  | 'reload'
  | 'down-reloads'
  | 'field-dropped'
  | 'old-writes-lossless'
  | 'old-writes-lossy'
  | 'possibly-constant'
  | 'possibly-lost'
  | 'possibly-refused'
  | 'lock-outdated'
  | 'retirement'
  | 'unchecked'
  | 'wrap-unresolved'

export interface Location {
  /** Relative to the project. */
  readonly file: string
  readonly line?: number | undefined
}

export interface Finding extends Partial<Location> {
  readonly rule: ErrorRule | NoteRule
  readonly severity: 'error' | 'note'
  readonly contract: string
  readonly version?: number | undefined
  /** Such as `plan.seats`. Absent or empty for the whole value. */
  readonly path?: string | undefined
  readonly message: string
  /** A value that shows it. */
  readonly witness?: unknown
  /** May have several lines. Every error has one. */
  readonly fix?: string | undefined
}

export interface Report {
  readonly ok: boolean
  /** What fails the check. */
  readonly findings: readonly Finding[]
  readonly notes: readonly Finding[]
}

/** A command cannot run at all, for a reason that its user can mend. */
export class InputError extends StillwarmError {
  readonly code = 'INPUT_INVALID'
}

/** A `Version`, or as much of one as a finding needs. */
export interface Subject {
  readonly contract: string
  readonly number?: number | undefined
}

type Details = Pick<Finding, 'path' | 'message' | 'witness' | 'fix'>

export function error(rule: ErrorRule, subject: Subject, details: Details & { fix: string }): Finding {
  return { rule, severity: 'error', contract: subject.contract, version: subject.number, ...details }
}

export function note(rule: NoteRule, subject: Subject, details: Details): Finding {
  return { rule, severity: 'note', contract: subject.contract, version: subject.number, ...details }
}

export function toReport(all: readonly Finding[]): Report {
  const findings = all.filter(({ severity }) => severity === 'error')
  return { ok: findings.length === 0, findings, notes: all.filter(({ severity }) => severity === 'note') }
}

/** One line, as JavaScript would write it. */
export function showValue(value: unknown): string {
  const limits = { depth: 8, maxArrayLength: 8, maxStringLength: 80 }
  return inspect(value, { ...limits, breakLength: Infinity, compact: true })
}

export function showPath(path: string): string {
  return path ? `"${path}"` : 'the value'
}

/** What someone else's code threw. */
export function showThrown(thrown: unknown): string {
  const { name, message } = Object(thrown) as Partial<Error>
  return typeof message === 'string' ? `${name ?? 'Error'}: ${message}` : showValue(thrown)
}
