import type { Attributes } from '@opentelemetry/api'

/**
 * Puts attributes in the `stillwarm.` namespace, as the semantic conventions ask, and leaves out those that
 * are undefined. Give it only names from the code, never keys or values, so that there are few series.
 */
export function namespaced(attributes: Attributes): Attributes {
  const named: Attributes = {}
  for (const name in attributes) {
    if (attributes[name] !== undefined) named[`stillwarm.${name}`] = attributes[name]
  }
  return named
}

/** The conventions' `error.type`: the class of an error and never its message, which may well quote the key. */
export function errorType(thrown: unknown): Attributes {
  if (!(thrown instanceof Error)) return { 'error.type': '_OTHER' }
  // A subclass that sets no name of its own inherits "Error", which would say nothing about the failure.
  const name = thrown.name === 'Error' ? thrown.constructor.name : thrown.name
  return { 'error.type': name || '_OTHER' }
}
