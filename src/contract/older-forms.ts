import type { StepError } from '../base/errors.js'
import { conform, copy, Misfit } from '../shape/conform.js'
import { misfitFrom, thrownBy, type Versioned } from './migrate.js'

/** A value as each older version would hold it, newest first, for as long as it has an honest form. */
export function olderForms(newest: Versioned, onError: (error: StepError) => void): Versioned[] {
  const forms: Versioned[] = []
  for (let form = stepDown(newest, onError); form; form = stepDown(form, onError)) forms.push(form)
  return forms
}

export function stepDown(newer: Versioned, onError: (error: StepError) => void): Versioned | undefined {
  const { version } = newer
  const { previous, step } = version
  if (!previous) return undefined
  let { value } = newer
  if (step.down) {
    // `down` may use any field, so it is not shown a value that lacks one.
    if (newer.pending.length > 0) return undefined
  } else if (
    /* @fence no-view-without-down */ step.up ||
    step.reload ||
    /* @fence no-view-of-rehydrated */ version.rehydrates
  ) {
    // The shapes may well agree, but dollars may have become cents.
    return undefined
  }
  const pending = newer.pending.filter((field) => previous.open.includes(field))
  try {
    if (step.down) value = step.down(copy(value))
    if (value === undefined) return undefined
    value = conform(previous.lacking(pending).shape, value)
  } catch (cause) {
    onError(thrownBy('down', version, cause))
    return undefined
  }
  if (!(value instanceof Misfit)) return { version: previous, value, pending }
  if (step.down) onError(misfitFrom('down', version, value))
  return undefined
}
