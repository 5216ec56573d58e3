let isRefused = false
let compiled = 0

/** Until it refuses, the host is asked each time, since Cloudflare Workers allows `new Function` at start-up and forbids it later. */
function isAllowed(): boolean {
  try {
    isRefused ||= !new Function('return true')()
  } catch {
    isRefused = true
  }
  return !isRefused
}

/**
 * Compiles `expression` with `scope`'s names in view; `undefined` where the host forbids that.
 *
 * A loop over a shape's fields serves every shape, so the engine cannot optimise it for any, and code that
 * names each field is several times as fast. Every caller keeps the loop as well, and lets a user's text
 * into the code only through `quote`.
 */
export function specialize<F>(scope: Record<string, unknown>, expression: string): F | undefined {
  if (!isAllowed()) return undefined
  // V8 makes one function of equal texts, and would then optimise it for neither scope. So each text has a number.
  const body = `'use strict'; return ${expression} // ${compiled++}`
  return new Function(...Object.keys(scope), body)(...Object.values(scope))
}

export function quote(text: string): string {
  return JSON.stringify(text)
}

/**
 * Statements that make `out` from variables, in this order. An optional field that is `undefined` is left out.
 * It adds what they need to `scope`.
 *
 * `out` is a plain object. It is made by a constructor, and not a literal, for the reason that `emptyList` gives.
 */
export function objectFrom(
  fields: readonly { name: string; optional: boolean; variable: string }[],
  scope: Record<string, unknown>,
): string {
  const firstOptional = fields.findIndex(({ optional }) => optional)
  const leading = firstOptional < 0 ? fields : fields.slice(0, firstOptional)
  const variables = leading.map(({ variable }) => variable).join()
  const stores = leading.map(({ name, variable }) => `this[${quote(name)}] = ${variable};`).join(' ')
  scope.Plain = specialize(
    {},
    `Object.assign(function Object(${variables}) { ${stores} }, { prototype: Object.prototype })`,
  )
  const rest = fields
    .slice(leading.length)
    .map(
      ({ name, optional, variable }) =>
        `${optional ? `if (${variable} !== undefined) ` : ''}out[${quote(name)}] = ${variable};`,
    )
  return `const out = new Plain(${variables}); ${rest.join(' ')}`
}

/** Whether `object[name]` is the field and nothing else, as it is not for `__proto__` or `toString`. */
export function isOrdinaryName(name: string): boolean {
  return !(name in Object.prototype)
}
