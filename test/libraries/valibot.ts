import type { Dialect } from './library.js'

export function valibot(v): Dialect {
  const [str, num, any] = [v.string(), v.number(), v.any()]
  // biome-ignore format: tables
  return {
    leaves: [
      () => num, () => v.pipe(num, v.minValue(0)), () => v.pipe(num, v.gtValue(0)), () => v.pipe(num, v.multipleOf(0.5)), () => v.pipe(num, v.integer()), () => v.pipe(num, v.maxValue(1), v.toMinValue(3)),
      () => v.pipe(str, v.length(2)), () => v.pipe(str, v.maxCodePoints(1)), () => v.pipe(str, v.minLength(2), v.trim()), () => v.pipe(str, v.maxLength(1), v.toUpperCase()), () => v.pipe(str, v.minValue('b')),
      () => v.pipe(str, v.regex(/^a/iu)), () => v.pipe(str, v.startsWith('a')), () => v.pipe(str, v.maxLength(1), v.normalize('NFD')), () => v.pipe(str, v.email()), () => v.pipe(str, v.url()), () => v.pipe(str, v.uuid()),
      () => v.pipe(v.picklist(['a', 'b']), v.toUpperCase()), () => v.pipe(v.literal(1), v.toMinValue(3)), () => v.pipe(v.tuple([str, num]), v.filterItems((it) => typeof it === 'number')),
      () => v.pipe(v.tuple([str, num]), v.sortItems(() => -1)), () => v.pipe(str, v.toNumber()), () => v.pipe(str, v.toDate()), () => v.pipe(any, v.toBoolean()), () => v.pipe(num, v.toString()), () => v.pipe(str, v.parseJson()),
      () => v.pipe(str, v.brand('name'), v.readonly(), v.description('name')), () => v.pipe(v.array(any), v.includes('a')), () => v.pipe(v.date(), v.minValue(new Date(0))),
      () => v.fallback(v.pipe(str, v.minLength(3)), ''), () => v.fallback(v.picklist(['a']), 'b'), () => v.pipe(v.fallback(str, ''), v.transform((text) => text.length), num),
      () => v.nullish(str, null), () => v.nullable(str, 'a'), () => v.optional(str, () => undefined), () => v.exactOptional(str), () => v.nonNullish(v.nullish(str)), () => v.undefinedable(str),
      () => v.tuple([v.optional(str)]), () => v.looseTuple([str]), () => v.tupleWithRest([str], num), () => v.pipe(v.array(any), v.minLength(1), v.filterItems(() => false)),
      () => v.record(v.picklist(['a', 'b']), num), () => v.record(v.pipe(str, v.toUpperCase()), any), () => v.record(str, v.optional(num)), () => v.enum({ A: 1, 1: 'A' }),
      () => v.object({ a: any }), () => v.looseObject({ a: any }), () => v.objectWithRest({ a: any }, num), () => v.partial(v.strictObject({ a: num, b: num })),
      () => v.intersect([v.object({ a: any }), v.object({ b: any })]), () => v.intersect([v.object({ a: any }), v.record(str, any)]),
      () => v.variant('a', [v.object({ a: v.literal(1) }), v.looseObject({ a: v.literal('a') })]), () => v.union([v.object({ a: num }), v.object({ a: num, b: any })]),
      () => v.map(str, any), () => v.set(num), () => v.instance(Uint8Array), () => v.bigint(), () => v.unknown(), () => v.custom(() => true),
    ],
    places: [
      [(x) => v.object({ x }), (x) => ({ x })],
      [(x) => v.array(v.object({ x: v.nullable(v.pipe(x, v.description('x'))) })), (x) => [{ x }, { x: null }]],
      [(x) => v.lazy(() => v.record(str, v.object({ x: v.optional(x) }))), (x) => ({ key: { x } })],
    ],
    ids: [
      [() => v.record(v.picklist(['a', 'b']), num), { fields: { 'a?': 'number', 'b?': 'number' } }],
      [() => v.pipe(v.instance(Uint8Array), v.description('bytes')), 'bytes'],
      [() => v.pipe(str, v.email()), { kind: 'string', format: 'email' }],
    ],
  }
}
