import { describe, expect, test } from 'vitest'
import { compileWithout } from '../../sim/build.js'
import { FENCES as FLEET_FENCES } from '../../sim/fences.js'
import { findMarkers, markersIn, mismatches, replaceMarked } from '../../sim/markers.js'
import { REGION_FENCES } from '../../sim/regions/fences.js'

const FENCES = [...FLEET_FENCES, ...REGION_FENCES]
const fence = (name: string, put: string) => ({ name, rule: name, put, having: [] })
const edit = (source: string, put: string) => replaceMarked(markersIn('a.ts', source)[0], put)

describe('in the library', () => {
  const markers = findMarkers(process.cwd())

  test('each fence has one marker, and each marker a fence', () => {
    const names = FENCES.map(({ name }) => name)
    expect(mismatches(names, markers)).toEqual([])
  })

  test.for(FENCES)('the edit for $name compiles, and changes the code', (it) => {
    expect(compileWithout(it, markers).code).not.toBe(compileWithout({ ...it, put: '$&' }, markers).code)
  })
})

test.each([
  ['// @fence x\nif (a) b()\nc()', 'if (a) b()'],
  ['// @fence x\n/** Doc. */\nexport function f() {}', 'export function f() {}'],
  ['const o = {\n// @fence x\na: 1,\nb: 2 }', 'a: 1'],
  ['class C {\n// @fence x\nasync #m(): Promise<void> {}\nn() {} }', 'async #m(): Promise<void> {}'],
  ['class C {\n// @fence x\nreadonly a = 1\n}', 'readonly a = 1'],
  ['f(/* @fence x */ a.b(c) + 1, d)', 'a.b(c) + 1'],
  ['f(/* @fence x */ a === b && c || d)', 'a === b'],
  ['f(a && /* @fence x */ b.c && d)', 'b.c'],
  ['f(/* @fence x */ a() ?? b)', 'a()'],
  ['f(/* @fence x */ a > 1 ? b : c)', 'a > 1'],
  ['f(/* @fence x */ (a || b) && c)', '(a || b)'],
  ['f([a, /* @fence x */ ...b])', '...b'],
  ['if (a) /* @fence x */ b = c;', 'b = c'],
  ['f("é → 😀", /* @fence x */ a)', 'a'],
])('the marker in %j marks %j', (source, marked) => {
  expect(/«(.*)»/s.exec(edit(source, '«$&»'))?.[1]).toBe(marked)
})

test('a dollar sign in the marked code or in the edit is taken as it stands', () => {
  expect(edit("f(/* @fence x */ '$&$$')", "$& + '$1' + $&")).toBe("f(/* @fence x */ '$&$$' + '$1' + '$&$$')")
})

test('an empty edit removes the marked code and no more', () => {
  expect(edit('if (a)\n// @fence x\nb()\nc()', '')).toBe('if (a)\n// @fence x\n;\nc()')
  expect(edit('f({\n// @fence x\na: 1,\nb: 2 })', '')).toBe('f({\n// @fence x\n\nb: 2 })')
})

test('a string, or a comment that only mentions a marker, is no marker', () => {
  expect(markersIn('a.ts', "// See @fence x.\nf('/* @fence x */ a')")).toEqual([])
})

test.each([
  ['a()\n// @fence Two words\nb()', 'a.ts:2: a marker is "@fence", then one name'],
  ['a() // @fence x\nb()', 'a.ts:1: put the marker "x" on a line of its own'],
  ['{\n// @fence x\n}\nb()', 'a.ts:2: no statement, property or method follows'],
  ['f(\n// @fence x\na)', 'a.ts:2: no statement, property or method follows'],
  ['/* @fence x */ if (a) b()', 'a.ts:1: no expression starts'],
])('the marker in %j is refused', (source, message) => {
  expect(() => markersIn('a.ts', source)).toThrow(message)
})

describe('a list that disagrees with the markers', () => {
  const markers = markersIn('a.ts', '// @fence one\na()\n// @fence two\nb()\n// @fence two\nc()')

  test('has each fault named, with its place', () => {
    expect(mismatches(['none', 'two', 'again', 'again'], markers)).toEqual([
      '"none" is in sim/fences.ts, but has no marker in src/.',
      '"two" has several markers: a.ts:3 and a.ts:5.',
      '"again" is in sim/fences.ts 2 times.',
      '"one" is marked at a.ts:1, but not in sim/fences.ts.',
    ])
  })

  test.each([
    ['none', '', 'has no marker'],
    ['two', '', 'has several markers'],
    ['one', 'if (', 'The edit for "one" does not compile at a.ts:1'],
  ])('cannot take out %j', (name, put, message) => {
    expect(() => compileWithout(fence(name, put), markers)).toThrow(message)
  })
})
