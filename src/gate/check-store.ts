import { newestOf, rivalShape } from '../registry/fleet.js'
import {
  type ContractRecord,
  findVersion,
  type Histories,
  isSameShape,
  unite,
  type VersionRecord,
  withRetired,
} from '../registry/history.js'
import type { Survey } from '../registry/registry.js'
import { type Retirement, retirementOf } from '../registry/retirement.js'
import type { QueueStatus } from '../write-behind/report.js'
import { supersedes } from './check-auto.js'
import { error, type Finding, note } from './finding.js'

/** What publishing a lock would do. */
export interface Publication {
  readonly findings: readonly Finding[]
  /** The registry afterwards. */
  readonly contracts: Histories
}

export function planPublication(
  lock: Histories,
  survey: Survey,
  queues: readonly QueueStatus[] = [],
): Publication {
  const published: Histories = survey.published?.contracts ?? new Map()
  const findings: Finding[] = []
  const contracts = new Map(unite(lock, published))

  for (const [name, locked] of lock) {
    findings.push(...conflicts(name, locked, survey))
    const known = published.get(name)
    const kept = locked.versions.filter(({ retired }) => !retired).map(({ version }) => version)
    const newest = kept.at(-1) ?? 0
    // Older code is always let in. It then retires nothing, and leaves newer versions as they are.
    const isRollback =
      (known?.versions ?? []).some((it) => it.version > newest && !it.retired) &&
      kept.every((it) => findVersion(published, name, it))
    const isDropped = (number: number): boolean => !isRollback && number < newest && !kept.includes(number)

    const united = contracts.get(name) as ContractRecord
    const running = survey.fleet.builds.flatMap(({ uses }) =>
      uses.filter((it) => it.contract === name).map(newestOf),
    )
    for (const number of new Set(
      [...united.versions.map((it) => it.version), ...running].filter(isDropped),
    )) {
      const record = findVersion(published, name, number)
      const retirement = retirementOf(survey.fleet, name, number, survey.now)
      // Of a version that this registry never held as current, only evidence counts: a new store knows nothing.
      if (retirement.state === 'unknown' && (!record || record.retired)) continue
      if (retirement.state === 'cached' && record?.retired) continue
      if (retirement.state !== 'safe') findings.push(refusal(name, number, retirement))
    }

    const current = (known?.versions ?? []).filter(({ retired }) => !retired).map(({ version }) => version)
    for (const queue of queues)
      if (queue.contract === name) findings.push(...stillQueued(queue, current, isDropped))

    const versions = united.versions.map((it) => {
      const known = findVersion(published, name, it.version)
      if (!kept.includes(it.version) && !isDropped(it.version)) return known ?? it
      return withRetired(known ? withBothIds(it, known) : it, isDropped(it.version))
    })
    contracts.set(name, { ...united, versions })
  }
  return { findings, contracts }
}

/** A lock may know only one of a corrected version's two ids, and instances may be running with either. */
function withBothIds(locked: VersionRecord, published: VersionRecord): VersionRecord {
  const { id, shape, former } = published
  return former && !locked.former && isSameShape(locked, published)
    ? { ...locked, id, shape, former }
    : locked
}

function conflicts(contract: string, { versions }: ContractRecord, { published, fleet }: Survey): Finding[] {
  return versions.flatMap((record) => {
    const { version: number, id, retired } = record
    const subject = { contract, number }
    const fix = `Take the lock that has that v${number}, and give this shape a new number.`
    const taken = published && findVersion(published.contracts, contract, number)
    if (taken && !isSameShape(taken, record) && !supersedes(record, taken)) {
      const message = `${contract} v${number} is published with the shape ${taken.id}, and has ${id} here.`
      return [error('published-conflict', subject, { message, fix })]
    }
    // If this shape is the published one, the instance is at fault, and a deploy is what replaces it.
    const rival = !taken && !retired && rivalShape(fleet, contract, number, record)
    if (!rival) return []
    const message = `${contract} v${number} has the shape ${rival} on a live instance, and ${id} here.`
    return [
      error('fleet-conflict', subject, {
        message,
        fix: `Stop that instance, or give this shape a new number.`,
      }),
    ]
  })
}

function refusal(contract: string, number: number, retirement: Retirement): Finding {
  const subject = { contract, number }
  const message = `${contract} v${number} cannot be dropped yet: ${describeRetirement(retirement)}.`
  if (retirement.state === 'live') {
    const fix = `Keep v${number} in the contract until those instances run a newer version.`
    return error('version-in-use', subject, { message, fix })
  }
  const fix = `Keep v${number} in the contract for now, or run \`stillwarm publish --force\`: each entry that is left then costs one load.`
  return error(retirement.state === 'cached' ? 'version-still-cached' : 'retirement-unknown', subject, {
    message,
    fix,
  })
}

/** An entry that is left costs a load, but a write is the only copy, so `--force` does not apply. */
function stillQueued(
  { contract, queued, setAside, writing, isKnown }: QueueStatus,
  current: readonly number[],
  isDropped: (number: number) => boolean,
): Finding[] {
  const counted = Object.keys({ ...queued, ...setAside }).map(Number)
  const numbers = new Set([...counted, ...writing, ...(isKnown ? [] : current)])
  return [...numbers].filter(isDropped).map((number) => {
    const [waiting = 0, aside = 0] = [queued[number], setAside[number]]
    const state =
      waiting + aside > 0
        ? `it has writes in the write-behind queue (${waiting} waiting, ${aside} set aside)`
        : 'whether it has writes in the write-behind queue is unknown until an instance next reports'
    return error(
      'writes-queued',
      { contract, number },
      {
        message: `${contract} v${number} cannot be dropped yet: ${state}.`,
        fix: `Keep v${number} in the contract until a running instance has saved them, which it reports within a minute. Use \`retry\` or \`discard\` on any that are set aside.`,
      },
    )
  })
}

/** Says, for each contract's oldest version, whether it can be deleted. */
export function retirementNotes(lock: Histories, { fleet, now }: Survey): Finding[] {
  return [...lock].flatMap(([contract, { versions }]) => {
    const [oldest, next] = versions.filter(({ retired }) => !retired)
    if (!oldest || !next) return []
    const retirement = retirementOf(fleet, contract, oldest.version, now)
    const verdict = retirement.state === 'safe' ? 'can be deleted from the code' : 'should stay'
    const message = `${contract} v${oldest.version} ${verdict}: ${describeRetirement(retirement)}.`
    return [note('retirement', { contract, number: oldest.version }, { message })]
  })
}

export function describeRetirement(retirement: Retirement): string {
  const time = (at: number): string => new Date(Math.ceil(at / 1000) * 1000).toISOString().replace('.000', '')
  switch (retirement.state) {
    case 'safe':
      return 'no instance reads it, and its entries have expired'
    case 'live':
      return `${retirement.instances} live ${retirement.instances === 1 ? 'instance reads' : 'instances read'} it`
    case 'cached':
      return `its entries may be cached until ${time(retirement.until)}`
    case 'unknown': {
      const why = retirement.until ? `will go back far enough at ${time(retirement.until)}` : 'do not say'
      return `its use is unknown; the heartbeats ${why}`
    }
  }
}
