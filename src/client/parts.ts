import { Adopter } from './adopt/adopter.js'
import { MirroringCommitter } from './adopt/committer.js'
import { Mirror } from './adopt/mirror.js'
import { OldKeys } from './adopt/old-keys.js'
import { MirroringWriter } from './adopt/writer.js'
import type { BackfillParts } from './backfill-visitor.js'
import type { Binding } from './binding.js'
import { Committer } from './committer.js'
import { Completion } from './completion.js'
import { Composer } from './composer.js'
import { Loader } from './loader.js'
import { LocalTier } from './local-tier.js'
import { Misses } from './misses.js'
import { Outcomes } from './outcomes.js'
import { Reader } from './reader.js'
import { Stale } from './stale.js'
import { Tags } from './tags.js'
import { Updater } from './updater.js'
import { Watcher } from './watcher.js'
import { Writer } from './writer.js'

/** Where a cache keeps its parts for the CLI, which may hold another copy of this module. */
export const PARTS = Symbol.for('stillwarm.parts')

/** A global that `stillwarm plan` sets while it loads a module, whose clients must then leave their stores alone. */
export const REHEARSAL = Symbol.for('stillwarm.rehearsal')

export interface Parts extends BackfillParts {
  readonly reader: Reader
  readonly writer: Writer
  readonly updater: Updater
  readonly local: LocalTier | undefined
}

/** Puts one cache together. */
export function assemble(binding: Binding): Parts {
  const tags = new Tags(binding)
  const loader = new Loader(binding, tags)
  const composer = new Composer(binding, tags)
  const { local, adopt } = binding.settings
  const oldKeys = adopt && new OldKeys(binding, adopt)
  const adopter = oldKeys && new Adopter(binding, oldKeys, composer, tags)
  const mirror = oldKeys && new Mirror(binding, oldKeys, composer)
  const committer = mirror
    ? new MirroringCommitter(binding, composer, mirror)
    : new Committer(binding, composer)
  const watcher = new Watcher(binding.runtime)
  const misses = new Misses(binding, loader, composer, committer, watcher, adopter)
  const outcomes = new Outcomes(binding, loader, misses, watcher)
  const loadParts = { binding, loader, composer, committer, tags }
  const completion = new Completion(loadParts, outcomes)
  const reader = new Reader(
    binding,
    misses,
    completion,
    new Stale(loadParts, outcomes, oldKeys),
    tags,
    oldKeys,
  )
  const writer = mirror
    ? new MirroringWriter(binding, composer, tags, oldKeys, mirror, watcher)
    : new Writer(binding, composer, tags)
  const updater = new Updater(binding, reader, writer, composer, tags)
  return {
    binding,
    completion,
    tags,
    watcher,
    adopter,
    reader,
    writer,
    updater,
    local: local && new LocalTier(binding, local, reader),
  }
}
