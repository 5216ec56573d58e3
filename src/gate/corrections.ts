import type { Definition } from '../contract/contract.js'
import type { Version } from '../contract/version.js'
import type { ContractRecord } from '../registry/history.js'
import type { Finding } from './finding.js'
import { awaitsCorrection } from './records.js'

/**
 * Release 0.1.0 misread some schemas, and judged their steps by the wrong shapes. Such a step has shipped and its
 * shapes cannot be edited, so what only the right shapes show about it is a note.
 */
export function judgeCorrected(
  contract: Definition,
  locked: ContractRecord | undefined,
  judge: (contract: Definition) => Finding[],
): Finding[] {
  const findings = judge(contract)
  const recordOf = (version: Version | undefined) =>
    locked?.versions.find((it) => it.version === version?.number)
  const wasMisread = (version: Version | undefined): boolean => {
    const record = recordOf(version)
    return Boolean(version && record && (record.former || awaitsCorrection(record, version)))
  }
  const steps = contract.versions.filter((it) => recordOf(it) && (wasMisread(it) || wasMisread(it.previous)))
  const isSuspect = ({ severity, version }: Finding): boolean =>
    severity === 'error' && steps.some(({ number }) => number === version)
  if (!findings.some(isSuspect)) return findings

  const before = judge({ ...contract, versions: contract.versions.map((it) => it.asFormerlyRead) })
  const failedBefore = new Set(before.filter(isSuspect).map(({ version }) => version))
  return findings.map((it) =>
    isSuspect(it) && !failedBefore.has(it.version)
      ? {
          ...it,
          severity: 'note',
          message: `${it.message} An earlier stillwarm misread the schema, and locked this step.`,
        }
      : it,
  )
}
