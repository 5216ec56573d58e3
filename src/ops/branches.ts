import { parseStored } from '../entry/parse.js'
import { InputError } from '../gate/finding.js'
import { rosterKeys } from '../registry/fleet.js'
import type { Place } from '../registry/registry.js'
import { BRANCH_TTL_MS, BranchNames, branchesKey } from '../store/branch/names.js'
import { decodeShadow, isSameEntry, merge } from '../store/branch/shadow.js'
import { Keyspace } from '../store/keyspace.js'
import { pagesOf } from '../store/pages.js'
import { readKey, visitStored } from './entries.js'
import { Counts, sampleContracts } from './sample.js'

// Each function here takes the base's place, and writes only under a branch's own root.

export interface BranchSummary {
  readonly name: string
  readonly instances: number
  readonly keys: number
  /** On the store's clock; `null` if no instance has used it. */
  readonly lastUsed: number | null
  readonly expiresAt: number | null
}

const CHANGES = ['added', 'changed', 'deleted', 'migrated'] as const
type Change = (typeof CHANGES)[number]

export interface ContractDiff extends Readonly<Record<Change, number>> {
  readonly name: string
  readonly sampled: boolean
  readonly examples: readonly { readonly key: string; readonly change: Change }[]
}

export interface BranchRemoval {
  readonly branch: string
  readonly removed: number
  /** They go on writing to it. */
  readonly instances: number
}

const DIFF_SAMPLE = 100_000
const EXAMPLES_PER_CHANGE = 5

export async function listBranches(place: Place): Promise<BranchSummary[]> {
  const { link, keyspace } = place
  const { members } = await link.call((store) => store.roster(branchesKey(keyspace)))
  const keys = new Counts(members.keys())
  const prefix = keyspace.control('branch:')
  for await (const page of pagesOf(place, prefix)) {
    for (const key of page) keys.add(key.slice(prefix.length).split(':', 1)[0] as string)
  }
  const summaries = Object.entries(keys.scaled()).map(async ([name, count]) => {
    const lastUsed = Number(members.get(name)) || null
    const instances = await instancesIn(place, `${prefix}${name}:`)
    return { name, instances, keys: count, lastUsed, expiresAt: lastUsed && lastUsed + BRANCH_TTL_MS }
  })
  return (await Promise.all(summaries)).sort((a, b) => (a.name < b.name ? -1 : 1))
}

/** How the entries that a branch sees differ from the base's. */
export async function diffBranch(place: Place, name: string): Promise<ContractDiff[]> {
  const names = await existing(place, name)
  const own = { link: place.link, keyspace: new Keyspace(names.own(place.keyspace.prefix)) }
  const diffs: ContractDiff[] = []
  for (const [contract, sample] of await sampleContracts(
    own,
    [],
    DIFF_SAMPLE,
    undefined,
    Number.POSITIVE_INFINITY,
  )) {
    const counts = new Counts(CHANGES)
    const examples: { key: string; change: Change }[] = []
    await visitStored(place, sample.keys, async ({ bytes }, key) => {
      const change = changeOver(await readKey(place, names.shadowed(key)), bytes, place.link.store.now())
      if (!change) return
      counts.add(change)
      if (examples.filter((it) => it.change === change).length >= EXAMPLES_PER_CHANGE) return
      examples.push({ key: key.slice(own.keyspace.items(contract).length), change })
    })
    examples.sort((a, b) => CHANGES.indexOf(a.change) - CHANGES.indexOf(b.change) || (a.key < b.key ? -1 : 1))
    if (examples.length > 0)
      diffs.push({ name: contract, ...counts.scaled(sample.weight), sampled: sample.isPartial, examples })
  }
  return diffs.sort((a, b) => (a.name < b.name ? -1 : 1))
}

function changeOver(base: Buffer | null, shadow: Buffer, now: number): Change | undefined {
  const isEntry = (bytes: Buffer | null): bytes is Buffer =>
    bytes !== null && parseStored(bytes).type === 'entry'
  const { kind, bytes } = decodeShadow(shadow)
  if (kind === 'overlay') return base && isSameEntry(base, bytes) ? 'migrated' : undefined
  if (isEntry(merge(base, shadow, now).bytes)) return isEntry(base) ? 'changed' : 'added'
  return isEntry(base) ? 'deleted' : undefined
}

/** Drops a branch's data, so that it sees the base's again. Its instances, registry and throttles stay. */
export async function resetBranch(place: Place, name: string): Promise<BranchRemoval> {
  const names = await existing(place, name)
  const { keyspace } = place
  const isData = (key: string): boolean =>
    !key.startsWith(keyspace.control('')) || key.startsWith(keyspace.tag(''))
  return remove(place, names, isData)
}

/** Deleting a branch that is not there is no error, so a pipeline can always clean up. */
export async function deleteBranch(place: Place, name: string): Promise<BranchRemoval> {
  const { link, keyspace } = place
  const removal = await remove(place, new BranchNames(keyspace.prefix, name), () => true)
  await link.call((store) =>
    store.roster(branchesKey(keyspace), { member: name, value: null, ttl: BRANCH_TTL_MS }),
  )
  return removal
}

async function remove(
  place: Place,
  names: BranchNames,
  chosen: (key: string) => boolean,
): Promise<BranchRemoval> {
  const instances = await instancesIn(place, names.root)
  // The branch's own channel: its local tiers hear of each key, and the base's hear nothing.
  const notify = names.own(place.keyspace.changes)
  let removed = 0
  for await (const page of pagesOf(place, names.root)) {
    const keys = page.filter((key) => chosen(names.shadowed(key)))
    await Promise.all(keys.map((key) => place.link.write({ key, when: 'always', action: 'remove', notify })))
    removed += keys.length
  }
  return { branch: names.name, removed, instances }
}

async function instancesIn({ link, keyspace }: Place, root: string): Promise<number> {
  return (await link.call((store) => store.roster(root + rosterKeys(keyspace).instances))).members.size
}

async function existing(place: Place, name: string): Promise<BranchNames> {
  const names = new BranchNames(place.keyspace.prefix, name)
  const { members } = await place.link.call((store) => store.roster(branchesKey(place.keyspace)))
  if (members.has(name)) return names
  for await (const keys of pagesOf(place, names.root)) if (keys.length > 0) return names
  throw new InputError(`There is no branch "${name}". See: stillwarm branch list`)
}
