import { joinPath, nodesOf } from '../shape/graph.js'
import type { ObjectShape, Shape } from '../shape/shape.js'
import { visitPlaces } from './places.js'

export interface AddedField {
  readonly path: string
  readonly owner: ObjectShape
  readonly name: string
}

/** The fields of `next`, at any depth, that a value of `previous` never held. A new union member has none. */
export function addedFields(previous: Shape, next: Shape): AddedField[] {
  const added: AddedField[] = []
  visitPlaces(previous, next, ({ pairs, path }) => {
    for (const [from, to] of pairs) {
      if (from.kind !== 'object' || to.kind !== 'object') continue
      for (const name of to.fields.keys()) {
        if (!from.fields.has(name)) added.push({ path: path ? `${path}.${name}` : name, owner: to, name })
      }
    }
  })
  return added
}

/** The paths at which `next` keeps undeclared fields and `previous` stripped them. The whole value's is empty. */
export function openedObjects(previous: Shape, next: Shape): string[] {
  const paths = new Set<string>()
  visitPlaces(previous, next, ({ older, newer, pairs, path }) => {
    const isOpened =
      newer.kind === 'any'
        ? nodesOf(older).some(isClosed)
        : pairs.some(([from, to]) => isClosed(from) && !isClosed(to))
    if (isOpened) paths.add(path)
  })
  return [...paths]
}

/** How `initial` names the undeclared fields of the object at `path`. */
export function otherFields(path: string): string {
  return joinPath(path, '*')
}

/** Whether a shape is an object that strips its undeclared fields. */
export function isClosed(shape: Shape): boolean {
  return shape.kind === 'object' && !shape.rest
}
