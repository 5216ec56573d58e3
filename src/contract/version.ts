import type { StandardSchemaV1 } from '@standard-schema/spec'
import { formerShapeOf } from '../shape/describe.js'
import { shapeId } from '../shape/id.js'
import type { Field, ObjectShape, Shape } from '../shape/shape.js'
import { hasCodec } from '../shape/stored-side.js'
import { type AddedField, addedFields, openedObjects, otherFields } from './added-fields.js'
import { isOtherTag, withInitialTags } from './discriminators.js'
import { droppedFields } from './dropped-fields.js'
import { hasLookalikes } from './lookalikes.js'
import { isTopLevel, isWithin, type Marked, mark } from './paths.js'
import { lacksSources } from './rules.js'
import { withSameFieldsChecked } from './same-fields.js'
import { widens } from './widening.js'

export type HydratePolicy = 'background' | 'wait'

/** A step as the user wrote it. */
export interface Step {
  readonly up?: (older: unknown) => unknown
  readonly down?: ((newer: unknown) => unknown) | 'reload'
  readonly initial?: Readonly<Record<string, unknown>>
  readonly hydrate?: Readonly<Record<string, HydratePolicy>>
  readonly need?: readonly string[]
  readonly reload?: boolean
  readonly oldWrites?: 'trust'
}

export interface HydratedField {
  readonly path: string
  readonly policy: HydratePolicy
  /** The version whose step declares it. */
  readonly version: Version
  readonly topLevel: boolean
}

const ANYTHING: Field = { shape: { kind: 'any' }, optional: true }

/** One version of a contract, with what follows from its step and the steps before it. */
export class Version {
  readonly shapeId: string
  /** The shape id as layers hold it. */
  readonly shapeNumber: number
  /** Whether a value is stored as the encoded side of a codec. Every hit asks. */
  readonly hasCodec: boolean
  /**
   * The id that release 0.1.0 gave this schema, if it misread it. A lock, the registry or another instance that has
   * that id means this same version. A layer that has it is never read, since it may have lost data.
   */
  readonly formerShapeId: string | undefined
  /** The shape, marked with the paths of `initial` and `open`. */
  readonly marked: Marked
  /** The fields that this version's step hydrates. */
  readonly hydrated: readonly HydratedField[]
  /** Earlier background fields that `up` does not see. */
  readonly hidden: readonly HydratedField[]
  /** The fields that may be pending in a value of this version, whichever step declared them. */
  readonly open: readonly HydratedField[]
  /**
   * Whether the step lets this version's code say more than the previous version's shape could. If so, what
   * older code writes once this version is live may have lost something. When in doubt, it is true.
   */
  readonly saysMore: boolean
  /** Whether older entries are of use. */
  readonly usesOlder: boolean
  #rehydrates: boolean | undefined
  #hasLookalikes: boolean | undefined
  #asFormerlyRead: Version | undefined
  #older: Shape | undefined
  #arrivingChecked: Shape | undefined
  #added: readonly AddedField[] | undefined
  #dropped: readonly string[] | undefined
  readonly #variants = new Map<string, Marked>()

  constructor(
    readonly contract: string,
    readonly number: number,
    readonly schema: StandardSchemaV1,
    readonly shape: Shape,
    readonly step: Step,
    readonly previous: Version | undefined,
    /** Whether `.auto()` made it, so that other shapes may have its number. */
    readonly auto: boolean = false,
  ) {
    this.shapeId = shapeId(shape)
    this.shapeNumber = Number.parseInt(this.shapeId, 16)
    this.hasCodec = hasCodec(shape)
    const former = formerShapeOf(schema)
    this.formerShapeId = former && shapeId(former)
    const earlier = step.reload ? [] : (previous?.open ?? [])
    const hydrate = step.hydrate ?? {}
    const paths = [...Object.keys(step.initial ?? {}), ...Object.keys(hydrate), ...earlier.map(pathOf)]
    this.marked = mark(shape, [...new Set(paths)])
    this.hydrated = Object.entries(hydrate).map(([path, policy]) => ({
      path,
      policy,
      version: this,
      topLevel: isTopLevel(this.marked, path),
    }))
    this.hidden = step.up
      ? earlier.filter(
          ({ path, policy, topLevel }) => topLevel && policy === 'background' && !step.need?.includes(path),
        )
      : []
    const inherited = (step.up ? this.hidden : earlier).filter(
      ({ path }) => !Object.hasOwn(hydrate, path) && this.hasField(path),
    )
    this.open = [...inherited, ...this.hydrated]
    this.saysMore = this.#saysMore()
    const wasMisread = (this.formerShapeId ?? previous?.formerShapeId) !== undefined
    this.usesOlder = !step.reload && !(wasMisread && lacksSources(this))
  }

  #saysMore(): boolean {
    const { step, previous, marked } = this
    if (!previous || step.oldWrites === 'trust') return false
    if (step.up || step.reload || Object.keys(step.initial ?? {}).length > 0) return true
    const isFetched = (owner: ObjectShape, name: string): boolean =>
      this.hydrated.some(({ path }) => marked.owners.get(path)?.get(owner)?.name === name)
    return previous.shapeId !== this.shapeId && widens(previous.shape, marked.shape, isFetched)
  }

  /** As messages name it: `user-profile v3`, or the name alone where the user never gave a number. */
  get label(): string {
    return this.auto && this.number === 1 ? this.contract : `${this.contract} v${this.number}`
  }

  /** This version, and those before it, with the shapes that release 0.1.0 gave them. */
  get asFormerlyRead(): Version {
    if (!this.#asFormerlyRead) {
      const { contract, number, schema, step } = this
      const [shape, previous] = [formerShapeOf(schema) ?? this.shape, this.previous?.asFormerlyRead]
      const isSame = shape === this.shape && previous === this.previous
      this.#asFormerlyRead = isSame
        ? this
        : new Version(contract, number, schema, shape, step, previous, this.auto)
    }
    return this.#asFormerlyRead
  }

  /** The previous version's shape, with any discriminator that `initial` gives all of its values. */
  get older(): Shape | undefined {
    const { previous, step, marked } = this
    // With `up`, an older value may become any member.
    this.#older ??= previous && withInitialTags(previous.shape, marked, step.up ? {} : (step.initial ?? {}))
    return this.#older
  }

  /** What this version adds to the previous one. The owners are nodes of `marked`. */
  get added(): readonly AddedField[] {
    this.#added ??= this.older ? addedFields(this.older, this.marked.shape) : []
    return this.#added
  }

  /** The paths of what the previous version kept and this one strips. */
  get dropped(): readonly string[] {
    this.#dropped ??= this.older ? droppedFields(this.older, this.shape) : []
    return this.#dropped
  }

  /** Whether a value that has a place for a dropped field gets no view, since no `down` says what belongs there. */
  get dropsWithoutDown(): boolean {
    return !this.step.down && this.dropped.length > 0
  }

  /** The objects whose undeclared fields this version starts to keep, unless `initial` or `hydrate` speaks for them. */
  get stripped(): string[] {
    const { initial = {}, hydrate = {} } = this.step
    return (this.older ? openedObjects(this.older, this.shape) : []).filter(
      (path) =>
        !Object.hasOwn(initial, otherFields(path)) &&
        !Object.keys(hydrate).some((it) => it === path || isWithin(path, it)),
    )
  }

  /** Whether the previous version could take a value of this one for another member of a union. */
  get hasLookalikes(): boolean {
    this.#hasLookalikes ??= this.previous !== undefined && hasLookalikes(this.previous.shape, this.shape)
    return this.#hasLookalikes
  }

  /** Whether the step gives the previous version a form of this one's values, where they have one. */
  get writesViews(): boolean {
    const { up, down, reload } = this.step
    // Without `down` the shapes may well agree, but dollars may have become cents.
    return down
      ? down !== 'reload'
      : !(
          /* @fence no-view-without-down */ (
            up ||
            reload ||
            /* @fence no-view-of-rehydrated */ this.rehydrates
          )
        )
  }

  /** Whether the step fetches anew a field that older versions also have, perhaps with another meaning. */
  get rehydrates(): boolean {
    this.#rehydrates ??= this.#hydratesOlderField()
    return this.#rehydrates
  }

  #hydratesOlderField(): boolean {
    const { previous } = this
    if (!previous) return false
    return this.hydrated.some(({ path }) => {
      const owners = [...(this.marked.owners.get(path)?.keys() ?? [])]
      const isNew = owners.every((owner) => this.added.some((it) => it.owner === owner && it.path === path))
      return !isNew && previous.hasField(path)
    })
  }

  hasField(path: string): boolean {
    const marked = this.marked.owners.has(path) ? this.marked : mark(this.shape, [path])
    return Boolean(marked.owners.get(path)?.size)
  }

  /**
   * Whether `initial` speaks for this owner of a path. Where one union member gains a field that another
   * always had, the other's absent field means "none", and stays so.
   */
  takesInitial(marked: Marked, path: string, owner: ObjectShape): boolean {
    const owners = marked.owners.get(path)
    const owned = owners?.get(owner)
    if (owners?.size === 1 || !owned?.field.optional) return true
    // Every variant lists a path's owners in the same order.
    const own = [...(this.marked.owners.get(path)?.keys() ?? [])]
    const twin = own[[...(owners?.keys() ?? [])].indexOf(owner)]
    return this.added.some((it) => it.owner === twin && it.name === owned.name)
  }

  /** The shape of a value that lacks its `pending` fields. */
  lacking(pending: readonly HydratedField[]): Marked {
    return this.#variant('lacking', pending)
  }

  /** The shape of a value that has come up the step, before `initial` and `hydrate` fill it in. */
  arriving(pending: readonly HydratedField[]): Marked {
    return this.#variant('arriving', pending)
  }

  /**
   * As `arriving`, for a whole value that has just been checked at the previous version and that no `up` has touched.
   * The fields that the step leaves alone are not walked again, so a run of such steps costs little more than one.
   */
  get arrivingChecked(): Shape {
    const { previous } = this
    this.#arrivingChecked ??= previous && withSameFieldsChecked(previous.marked, this.arriving([]).shape)
    return this.#arrivingChecked ?? this.shape
  }

  #variant(stage: 'lacking' | 'arriving', pending: readonly HydratedField[]): Marked {
    const name = pending.length === 0 ? stage : `${stage} ${pending.map((it) => this.open.indexOf(it))}`
    let variant = this.#variants.get(name)
    if (!variant) {
      const { initial = {}, hydrate = {} } = stage === 'arriving' ? this.step : {}
      variant = mark(this.shape, [...this.marked.owners.keys()], (path, field) => {
        if (Object.hasOwn(hydrate, path)) return ANYTHING
        const isFilled = Object.hasOwn(initial, path) && !isOtherTag(field, initial[path])
        const absent = isFilled || pending.some((it) => it.path === path)
        return absent ? { ...field, optional: true } : field
      })
      this.#variants.set(name, variant)
    }
    return variant
  }
}

export function pathOf(field: HydratedField): string {
  return field.path
}
