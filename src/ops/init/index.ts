import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { FORMATS, type Format, type FormatName, readOld, UNFIT } from '../../client/inspect.js'
import { contract } from '../../contract/contract.js'
import { InputError } from '../../gate/finding.js'
import type { Place } from '../../registry/registry.js'
import { infer, kindOf } from './infer.js'
import { propertyNamesIn } from './names.js'
import { recognise } from './recognise.js'
import { sampleKeys, toAffixes } from './sample.js'
import { adoptSource, contractSource, nameFrom } from './source.js'

export interface InitOptions {
  readonly match: string
  readonly samples: number
  readonly name?: string | undefined
  readonly format?: FormatName | undefined
  readonly file?: string | undefined
  readonly cwd?: string | undefined
}

export interface Initialised {
  readonly contract: string
  readonly file: string
  readonly format: FormatName
  readonly samples: number
  /** How many of the samples fit the version that was written. */
  readonly fit: number
  /** The option, as code. */
  readonly adopt: string
}

/** A kind of value that is rarer than this, at the top, is somebody else's data under a name that matches. */
const STRAY_SHARE = 0.1

/** Writes a first contract for the keys that match. It changes nothing in the store, and overwrites no file. */
export async function init(place: Place, options: InitOptions): Promise<Initialised> {
  const { match, cwd = '.' } = options
  const affixes = toAffixes(match)
  const given = options.name ?? nameFrom(affixes)
  if (given === undefined) throw new InputError(`${match} suggests no name for the contract. Give --name.`)
  const { name } = contract(given)

  const samples = await sampleKeys(place, affixes, options.samples)
  if (samples.length === 0) {
    throw new InputError(
      `No string key matches ${match}. Give the whole name, with any prefix that your library or Redis client adds.`,
    )
  }
  const formatName = options.format ?? recognise(samples)
  const values = formatName ? samples.flatMap((bytes) => valuesIn(FORMATS[formatName], bytes)) : []
  if (!formatName || values.length === 0) {
    throw new InputError(
      `None of the ${samples.length} samples is ${options.format ?? 'JSON'}. Write the contract by hand, and give adopt a format of your own: { decode, encode }.`,
    )
  }
  const shape = infer(withoutStrays(values), propertyNamesIn(resolve(cwd)))
  const fit = samples.filter((bytes) => {
    const { value } = readOld(FORMATS[formatName], shape, bytes)
    return value !== UNFIT && value !== undefined
  }).length

  const file = options.file ?? `${name}.contract.ts`
  create(resolve(cwd, file), file, contractSource(name, shape))
  return {
    contract: name,
    file,
    format: formatName,
    samples: samples.length,
    fit,
    adopt: adoptSource(affixes, formatName),
  }
}

function valuesIn(format: Format, bytes: Buffer): unknown[] {
  try {
    const { value } = format.read(bytes)
    return value === undefined ? [] : [value]
  } catch {
    return []
  }
}

function withoutStrays(values: readonly unknown[]): unknown[] {
  const counts = new Map<string, number>()
  for (const kind of values.map(kindOf)) counts.set(kind, (counts.get(kind) ?? 0) + 1)
  return values.filter((it) => it === null || (counts.get(kindOf(it)) ?? 0) >= STRAY_SHARE * values.length)
}

function create(path: string, shown: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true })
  try {
    writeFileSync(path, text, { flag: 'wx' })
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error
    throw new InputError(`${shown} exists, and init overwrites nothing. Name another file with --file.`)
  }
}
