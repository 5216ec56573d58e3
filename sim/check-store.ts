import { type Entry, FORMAT, idOf, isBlock, LayerKind, LOAD_LEASE, STAMP_BYTES } from '../src/entry/format.js'
import { tagsOf } from '../src/entry/layers.js'
import { parseStored } from '../src/entry/parse.js'
import type { Store, Write, WriteResult } from '../src/index.js'
import type { Instance } from './instance.js'
import { ITEMS, type World } from './world.js'

const idsSeen = new WeakMap<World, Set<string>>()
const KIND_NAMES = new Map<number, string>(Object.entries(LayerKind).map(([name, kind]) => [kind, name]))

/** The shared store as one instance reaches it, with every change to an item checked as it lands. */
export function checkedStore(world: World, by: Instance): Store {
  const { store } = world

  async function write(one: Write): Promise<WriteResult> {
    if (!one.key.startsWith(ITEMS)) {
      if ('ttl' in one && one.ttl === 'forever') world.fail('P7', `${one.key} was stored with no expiry`)
      if (/!tag|!adopt|^old:/.test(one.key)) world.log('store', () => `${by.name} ${one.action} ${one.key}`)
      const [result] = await store.write([one])
      const { liveAt, liveTimes } = world.model
      if (one.key.includes('!live:') && one.action === 'put' && result?.applied) {
        liveAt.set(one.key, liveAt.get(one.key) ?? world.now)
        liveTimes.set(one.key, [...(liveTimes.get(one.key) ?? []), Number(`${one.bytes}`)])
      }
      return result as WriteResult
    }
    // The memory store acts when it is called, so nothing comes between these three.
    const steps = [store.read([one.key]), store.write([one]), store.read([one.key])] as const
    const [[before = null], [result], [after = null]] = await Promise.all(steps)
    world.log('store', () => {
      const outcome = result?.applied ? `-> ${describe(after)}` : `refused by ${describe(before)}`
      return `${by.name} ${one.action} ${one.key} ${outcome}`
    })
    // The end of a block is a later delete.
    if (isBlock(before)) world.noteReplaced([one.key])
    if (result?.applied) checkChange(world, by, one, before, after)
    if (result?.applied && isLoadLease(after)) await checkEviction(world, by, before)
    return result as WriteResult
  }

  return { ...store, write: (writes) => Promise.all(writes.map(write)) }
}

function isLoadLease(bytes: Buffer | null): boolean {
  return bytes?.length === STAMP_BYTES && parseStored(bytes).type === 'lease' && bytes[3] === LOAD_LEASE
}

/** A read may lease over an entry only if a tag of it has been invalidated. A token that has gone never comes back. */
async function checkEviction(world: World, by: Instance, before: Buffer | null): Promise<void> {
  const was = before && parseStored(before)
  let isOfUse = (before?.[2] ?? FORMAT) > FORMAT
  if (was?.type === 'entry' && !by.distrustsEntries && !by.features.adopt) {
    const tokens = tagsOf(was) ?? []
    const current = await world.store.read(tokens.map(([tag]) => `sw!tag:${tag}`))
    isOfUse = tokens.every(([, token], at) => current[at]?.toString('base64url') === token)
  }
  if (isOfUse) world.fail('P2', `${by.name}'s read evicted what others can use: ${describe(before)}`)
}

function checkChange(
  world: World,
  by: Instance,
  write: Write,
  before: Buffer | null,
  after: Buffer | null,
): void {
  const was = before && parseStored(before)
  const is = after && parseStored(after)
  const what = (): string => `${by.name} turned ${describe(before)} into ${describe(after)}`
  // A block lapses some time after its holder has died.
  const isHeld = [...world.blocks].some((it) => it.storeKey === write.key && world.now - it.since < 15_000)
  if (isHeld && !isBlock(after))
    world.fail('P3', `a key was opened to writes during a transaction: ${what()}`)
  // A `pin` changes no bytes, and lets a key last a millisecond at least.
  if (write.action === 'pin') return
  if (!is || isBlock(after) || (is.type === 'entry' && is.expired) || isLoadLease(after))
    world.noteReplaced([write.key])
  if (world.onlySet.has(write.key) && is?.type !== 'entry' && is?.type !== 'lease') {
    world.fail('writes', `a key that is only ever set is empty: ${what()}`)
  }
  if (!is || is.type === 'damaged' || is.type === 'newer-format') return

  const seen = idsSeen.get(world) ?? new Set()
  idsSeen.set(world, seen)
  const id = idOf(is.bytes)
  const isSameWrite = before !== null && idOf(before) === id
  if (!isSameWrite && seen.has(id))
    world.fail(is.type === 'lease' ? 'P3' : 'P5', `it had gone, and ${what()}`)
  seen.add(id)
  if (is.type !== 'entry') return

  for (const [name] of is.bytes.toString('latin1', is.headerBytes).matchAll(/#\d+(?=")/g)) {
    const datum = world.model.named(name)
    if (!datum || datum.storedAt !== undefined) continue
    if (datum.attempts?.some(({ storedAt }) => storedAt !== undefined)) {
      world.fail('writes', `an update applied twice: ${what()}`)
    }
    datum.storedAt = world.now
    if (datum.isSet) world.noteReplaced([write.key])
  }
  const places = is.layers.filter(({ kind }) => kind !== LayerKind.tags).map(placeOf)
  // Each value may have tags, and a first write's outlast it if it is revoked.
  if (new Set(places).size < places.length || is.layers.length > 2 * places.length + 1) {
    world.fail('settle', `an entry grew a second layer of one kind: ${what()}`)
  }
  if (!isSameWrite || was?.type !== 'entry') return
  if ('ttl' in write && write.ttl !== 'keep') world.fail('P5', `an append moved the expiry: ${what()}`)
  const kept = was.bytes.subarray(0, was.layers.at(-1)?.end ?? was.headerBytes)
  if (!is.bytes.subarray(0, kept.length).equals(kept)) world.fail('P2', `an append lost a layer: ${what()}`)
}

function placeOf({ kind, version, shape, note }: Entry['layers'][number]): string {
  return `${kind === LayerKind.notFound ? LayerKind.value : kind} ${version} ${shape} ${note}`
}

function describe(bytes: Buffer | null): string {
  if (!bytes) return 'nothing'
  const stored = parseStored(bytes)
  const id = bytes.toString('hex', STAMP_BYTES - 8, STAMP_BYTES - 5)
  if (stored.type !== 'entry') return `${stored.type} ${id}`
  const layers = stored.layers.map(({ kind, version, start, end }) => {
    const source = /#\d+/.exec(bytes.toString('latin1', start, end)) ?? ''
    return `${KIND_NAMES.get(kind)} v${version}${kind === LayerKind.view ? '' : source}`
  })
  return `${stored.expired ? 'expired ' : ''}entry ${id} [${layers.join(', ')}]`
}
