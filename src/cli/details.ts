const CONTRACTS = `The search for contracts skips node_modules, dot folders, and dist, build, out
and coverage outside src. --contracts must match all of the lock's contracts,
because one that it leaves out counts as deleted. A contract need not be
exported. TypeScript is run without type checking, under each file's own
tsconfig.json and its paths. Decorators run as under experimentalDecorators and
isolatedModules, so a contract cannot import a file whose standard decorators
use their context.`

const FINDINGS = `--json prints { ok, findings, notes }. A finding's witness tags rich values as
$date, $bigint, $map, $set, $bytes or $number.`

const CHANGES = `${FINDINGS} It also lists the changes.`

const SAMPLING = `It scans every key's name and reads a sample. With 10,000 entries read, a share
in a large cache is good to about one percentage point. Progress is for the
newest version that instances run. An entry counts under the highest version
that it has a value of, which hydration does not change. Under auto, shape ids
take the place of versions. Time left follows the last 30 seconds' pace, which
only a backfill keeps up. Counts of calls leave out misses and calls over
budget.`

/** What each command's `--help` says after its options. The guides leave these details to it. */
export const DETAILS: Readonly<Record<string, string>> = {
  init: `Run it in the project that has the type, and compare the two. So that no data
reaches the file, it writes no enums or bounds, and names a field only if your
source uses the name or the samples show a fixed type. telejson often looks like
plain JSON, so name it with --format.`,

  generate: `A wrapped function's name must be a string literal, or a constant that holds
one. Each package has one generated file, which you may move. In a workspace, a
type goes to the package that makes the client, and packages that are not
project references must be built first. Run it again to mend a merge conflict in
the file, and restart a dev server after the file changes.

--json prints { ok, findings, notes, files }.`,

  check: `With a store it also reports what publish would refuse. If CI sets REDIS_URL for
your tests, pass --url '' to leave that store out. Notes do not fail the check,
and are printed until their version is locked, or with --against until it is
merged.

Steps are run on seeded values, which include empty lists and strings, bounds,
absent fields, enum members and the literals in a function's own source. Only
this command holds a migrated value to formats such as email, and to
refinements. It skips hydrated fields, and schemas that are asynchronous, accept
no generated value, or change or refuse their own output. For a step with no
functions, it also skips a direction that the compatibility mode leaves out.

${CONTRACTS}

${FINDINGS}`,

  lock: `${CONTRACTS}\n\n${CHANGES}`,

  publish: `It makes one atomic write, which touches only this lock's contracts. It always
accepts a rollback, and the deletion of a whole contract. With no contract files
at hand, it reads the lock alone. --force passes version-still-cached and
retirement-unknown, at one load for each entry left. Instances restore a lost
registry, so stop them before you delete it on purpose.

${CHANGES}`,

  new: `Where it cannot edit a file safely, it prints what to paste. For a likely
rename, outside recursive types and untagged unions, it prints an up and a down
to start from. A saved version has no refinements, brands or TypeScript enums,
so an up that hands on a branded or enum field needs a cast.

--json prints { ok, frozen, drafts, edited, refused?, locked? }.`,

  explain: `It finds a field's sources by running up, and can miss one that matters only for
rare values.`,

  diff: `It takes draft-07 or 2020-12, with every keyword. "backward" says whether the
new schema reads all that the old one writes, and "forward" the reverse. A
writer emits declared fields only, and a reader drops undeclared ones.

"compatible" is a proof, "breaking" comes with a value that shows it, and
"unknown" fails too. Expect "unknown" for a widened regex, a new format,
$dynamicRef, a search that runs too long, and what validators disagree on, such
as a multipleOf of 0.1, a constant above 2^53, another draft's keywords, or
keywords beside a draft-07 $ref. A $ref to another document is an error.`,

  plan: `It calls no origin and writes nothing. It counts the entries that are current,
that adapt with no call, that need a hydrate or a reload, that fail in a step or
are damaged, and the stale ones that it would skip. Then it counts each origin's
calls, and estimates the time and memory, less Redis's own overhead. It takes a
call to last as long as the entries' loads did, or 50 ms.

--from names a module that exports your caches or wrapped functions, and runs it
without a store. Without that, the plan lists what it assumed.`,

  verify: `It fails past --max-wrong, or if too little could be checked. It prints keys and
paths, but no values. A wrong field counts against whatever last changed it, so
a forgotten delete can show under a step. A new hydrator or down has no results
to check until the rollout. It skips old keys in a cache that has both adopt and
tags.

It writes nothing, so it cannot claim the budget. It uses a tenth of it, which
by default is one call at a time, so the fleet's total can pass the budget by
that much.`,

  backfill: `It is safe to run twice or on several instances, and within a day it resumes
where it stopped. It exits with 1 if an entry failed or it was interrupted.

With --from, it runs in this process, on the module's own store, and --url
reaches the module as REDIS_URL. Export the client too, so that it can be
closed.

Without --from, it asks a live instance of the new version, such as a canary,
and another takes over if that one dies. The work stops within 10 seconds of the
command ending. A second command follows the first one's work.`,

  status: `${SAMPLING}

For a cache with adopt, it says when to remove that, as adoption.removal in its
JSON:
  waiting  Some old entries have not been adopted. Stop the old code, then run
           backfill.
  recent   One was adopted within the last ttl. Go ahead only if old code
           stopped a whole ttl ago.
  safe     None is waiting, and none was adopted for a whole ttl.
  unknown  The old keys cannot be listed, as when key hashes. Wait until they
           have expired.

A version can be called safe to retire early if the record of heartbeats is lost
just after a ttl was shortened, or for a minute if an idle fleet's roster alone
is evicted and the TTL is under 45 seconds. That costs a reload for each entry
left.

With --watch, --json prints one line for each look.`,

  doctor: '--json prints { ok, checks: [{ name, status, message, fix? }] }.',

  inspect: `It runs none of your code, so it says "unknown" for a value that takes an up, an
initial, your own codec or an unpublished shape.`,

  throttle: `A throttle replaces the limits in the code within two seconds, until --reset or
for a week after its last change. A pause stops background work, but waiting
callers still follow overBudget, and ordinary misses are never throttled. If the
store loses its data the throttle is gone too, and the dashboard and
status --watch say so. Put a limit that must last in the code.`,

  revoke: `Selectors can be combined. Expiries stay as they were. Work in flight on the
revoked entries is discarded, and local tiers are emptied. A second dry run also
counts sound refills.

--field also reaches a field that was loaded as part of a whole value. The rest
of that value stays warm, unless an up took the field in or a later hydrated
field lies inside it. Old code reloads if its down saw the field.

A value of a version that the store cannot describe is left alone, and the exit
code is 1. Only --since can find a bad value that another version's update has
built on. Old code's own keys, under adopt, are not changed. On a branch, an
entry that is rewritten becomes the branch's own.`,

  branch: `Actions:
  list         shows the branches that were used in the last week
  diff NAME    shows the entries that it added, changed, deleted or migrated,
               sampling past 100,000 keys
  reset NAME   drops its entries and tag invalidations, and keeps its registry
               and throttles
  delete NAME  drops all of it, if it exists; live instances bring it back`,

  ui: `It listens on 127.0.0.1 only, and refuses a reverse proxy, so reach it with
ssh -L 7379:127.0.0.1:7379 HOST. It needs a browser from mid-2024 or later, and
the token in the printed link, which is new at each start. A script sends that
as "Authorization: Bearer TOKEN". The page gets no password, key or cached
value, and loads nothing from elsewhere.

${SAMPLING}`,
}
