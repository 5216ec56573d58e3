import { isDeepStrictEqual } from 'node:util'
import type { Details, Instance } from './instance.js'
import type { Datum, Invalidation } from './model.js'
import { asSeenBy, descendsFrom, HYDRATED, type Path, type Value, valueAt } from './versions.js'
import type { World } from './world.js'

/** A read as it began. */
export interface Read {
  readonly by: Instance
  readonly key: string
  readonly need: readonly string[]
  readonly beganAt: number
  /** How many invalidations had ended. */
  readonly after: number
}

export function beginRead(world: World, by: Instance, key: string, need: readonly string[] = []): Read {
  return { by, key, need, beganAt: world.now, after: world.model.invalidations.length }
}

/** Checks P1, P3 and P5 on what a caller was given. Only `read` gives more details than the value. */
export function checkAnswer(world: World, read: Read, answer: Details): void {
  const { model } = world
  const { by, key } = read
  const { value } = answer
  const what = (): string => `${by.name} read ${key} at ${read.beganAt} and got ${JSON.stringify(answer)}`
  world.answers++

  if (value === undefined) {
    const isOwn = (it: Datum): boolean => it.by.release.version === by.release.version
    const said = model.data.filter((it) => it.key === key && it.kind === 'whole' && !it.row && isOwn(it))
    if (said.length === 0) world.fail('P1', `${what()}, but no loader of its version said "not found"`)
    // "Not found" does not name its call, and the calls may differ in their tags, so one that still counts will do.
    const breaks = said.map((datum) => brokenBy(world, read, answer, datum))
    const broken = breaks.every(Boolean) ? breaks.at(-1) : undefined
    if (broken) world.fail('P3', `${what()}, which is older than ${broken.by.name}'s ${broken.name}`)
    return
  }

  const whole = model.named(value.id)
  if (!whole?.row || whole.key !== key) {
    world.fail('P1', `${what()}, which is not this item's`)
    return
  }
  // Only then may a value lack what its writer could not express. Code from before stillwarm often leaves no time of writing.
  const mayHaveLost =
    world.scenario.isTrusting ||
    model.hasLostLiveRecord ||
    model.seemsNewer(whole.by.release, by.release) ||
    (world.oldCode?.isRunning && whole.by === world.instances[0])
  const row = mayHaveLost ? asSeenBy(whole.by.release.version, whole.row) : whole.row
  const truth = { ...valueAt(by.release.version, row, whole.id), edits: value.edits }
  const { sources, absent } = matchFields(world, read, whole, truth, value)
  if (!isDeepStrictEqual(value, truth)) world.fail('P1', `${what()}; the truth is ${JSON.stringify(truth)}`)
  if (answer.pending && !isDeepStrictEqual(new Set(answer.pending), absent)) {
    world.fail('P1', `${what()}, but what it lacks is [${[...absent]}]`)
  }
  for (const datum of [whole, ...sources]) {
    const broken = brokenBy(world, read, answer, datum)
    if (broken) world.fail('P3', `${what()}; #${datum.id} is older than ${broken.by.name}'s ${broken.name}`)
  }
  const until = servedUntil(world, read, answer, whole)
  if (read.beganAt > until) world.fail('P5', `${what()}, which expired at ${until}`)
}

/** Brings `truth` in line with the fields that were honestly fetched, or may honestly be absent. */
function matchFields(
  { model, autoShare }: World,
  { by, key, need }: Read,
  whole: Datum,
  truth: Value,
  value: Value,
): { sources: Datum[]; absent: Set<string> } {
  const sources: Datum[] = []
  const absent = new Set<string>()
  for (const path of Object.keys(HYDRATED) as Path[]) {
    const { since, word } = HYDRATED[path]
    const wasLoaded = descendsFrom(whole.by.release.version, since)
    // An `auto` release that edits a value stores only the fields that it declares.
    const mayBeLost = model.revokedFields.has(path) || (autoShare > 0 && value.edits?.length > 0)
    if (!descendsFrom(by.release.version, since) || (wasLoaded && !mayBeLost)) continue
    const isAwaited = path === 'banned' || need.includes(path) || (path === 'tier' && 'badge' in truth)
    const mayLack = by.release.paths.includes(path) && !isAwaited
    const name = path.split('.').at(-1) as string
    const owners: Value[] = name === path ? [truth] : truth.items
    for (const [at, owner] of owners.entries()) {
      const given = (name === path ? value : value.items?.[at])?.[name]
      if (wasLoaded && given === owner[name]) continue
      const datum = model.named(given)
      if (given === undefined && mayLack) {
        delete owner[name]
        absent.add(path)
      } else if (datum?.kind === 'field' && datum.key === key) {
        owner[name] = `${word}#${datum.id}`
        sources.push(datum)
      } else owner[name] = 'to be fetched'
    }
  }
  if ('badge' in truth) truth.badge = `badge of ${truth.tier}`
  return { sources, absent }
}

/** An invalidation that should have kept this datum from this read. */
function brokenBy(world: World, read: Read, answer: Details, datum: Datum): Invalidation | undefined {
  const { features } = read.by
  const schemes = datum.row ? [features.tagScheme, datum.by.features.tagScheme] : []
  const tags = schemes.map((scheme) => `${scheme}${datum.row?.group}`)
  if (datum.kind === 'whole' && (features.hasKeyTags || datum.by.features.hasKeyTags))
    tags.push(`key ${read.key}`)
  const mayBeStale = answer.stale ?? staleWindow(read) > 0
  const mayBeLocal = features.local && (answer.source ?? 'local') === 'local'

  return world.model.invalidations.find((it, at) => {
    if (!it.keys?.includes(read.key) && !it.tags?.some((tag) => tags.includes(tag))) return false
    const isOwn = it.by === read.by
    if ((it.failed && !isOwn) || (it.isSoft && mayBeStale)) return false
    if (mayBeLocal && !isOwn && read.beganAt <= it.endedAt + world.scenario.faults.latency) return false
    // A stale value is looked at again before it is served, so it also yields to what ended meanwhile.
    const isLongPast = answer.stale && it.endedAt < world.now - 3 * world.longestTrip
    if (at >= read.after && !isLongPast) return false
    if (it.edit) return answer.value?.id === it.edit.of && !answer.value.edits.includes(it.edit.id)
    return datum.asOf < it.began
  })
}

function servedUntil({ model, scenario }: World, read: Read, answer: Details, whole: Datum): number {
  let until = (whole.storedAt ?? Number.POSITIVE_INFINITY) + scenario.ttl
  // An edit keeps the time that was left, which stands still while its write is on the way.
  for (const name of answer.value?.edits ?? []) {
    const { madeAt, storedAt = Number.POSITIVE_INFINITY } = model.named(name) as Datum
    until = Math.max(until, madeAt) + (storedAt - madeAt) + 1
  }
  return until + (answer.stale === false ? 0 : staleWindow(read))
}

function staleWindow({ by: { features } }: Read): number {
  return Math.max(features.staleWhileRevalidate ?? 0, features.staleIfError ?? 0)
}
