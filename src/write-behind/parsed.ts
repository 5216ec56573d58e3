import type { StandardSchemaV1 } from '@standard-schema/spec'
import { Contract, type Definition } from '../contract/contract.js'
import { Version } from '../contract/version.js'

/**
 * What a loader gives for an item that is in the queue. Its value was parsed when it was written, and a transform must
 * not run on it twice. Reading `issues` throws if there is no value to be had, which fails that one key of a `loadMany`.
 */
export class Parsed {
  constructor(
    readonly value: unknown,
    private readonly failure?: Error,
  ) {}

  get issues(): undefined {
    if (this.failure) throw this.failure
    return undefined
  }
}

/** The same contract, but for a newest schema that lets a `Parsed` through. */
export function acceptingParsed(declared: Definition): Definition {
  const { contract, number, schema, shape, step, previous, auto } = declared.versions.at(-1) as Version
  const standard = schema['~standard']
  const accepting: StandardSchemaV1 = {
    '~standard': {
      version: 1,
      vendor: 'stillwarm',
      validate: (given) => (given instanceof Parsed ? given : standard.validate(given)),
    },
  }
  // It is made with the user's schema, from which it learns what release 0.1.0 called the shape.
  const newest = Object.assign(new Version(contract, number, schema, shape, step, previous, auto), {
    schema: accepting,
  })
  return new Contract(declared.name, declared.compatibility, declared.versions.with(-1, newest))
}
