import { createMetricAxis } from '../../evaluation/report/metrics.ts';
import { CHANGE_SCOPE } from '../../policy/change.ts';
import type { TrendAudit, TrendChart } from '../../rendering/audit-report.ts';
import type { Content } from '../../rendering/html.ts';
import { renderTrendFigure, type TrendPoint } from '../../rendering/trend.ts';
import { toEpochMilliseconds } from '../../study/audit-series.ts';
import type { AuditRecord } from './history.ts';

const COMMON_CAPTION =
  'Each dot is one audit, and a band is its interval. A gap is a value that is hidden or could not be computed.';

export const toTrendAudit = ({ asOf, published }: AuditRecord): TrendAudit => ({
  asOf,
  time: toEpochMilliseconds(asOf) - 1,
  release: published?.manifest.versions.crashcart,
  summary: published?.summary,
  limits: published?.summary.policy
    .filter(({ scope, model }) => (model ? scope === '' : !scope.endsWith(CHANGE_SCOPE)))
    .flatMap(({ metric, min, max }) =>
      [min, max].flatMap((value) => (value === null ? [] : { metric, value })),
    ),
});

export const listModelPoints = ({ asOf, published }: AuditRecord): TrendPoint[] =>
  (published?.summary.models ?? []).flatMap(({ model, metrics }) =>
    Object.entries(metrics).map(([metric, estimate]) => ({
      as_of: asOf,
      subject: model,
      // A summary without `auprc-trapezoid` stores the trapezoidal area as `auprc`.
      metric: metric === 'auprc' && !('auprc-trapezoid' in metrics) ? 'auprc-trapezoid' : metric,
      ...estimate,
    })),
  );

export const renderModelTrend = (
  history: readonly AuditRecord[],
  { id, title, metrics, caption }: TrendChart,
): Content =>
  renderTrendFigure(
    {
      id: `${id}-trend`,
      title: `${title} by audit`,
      caption: `${COMMON_CAPTION} ${caption}`,
      axes: Object.fromEntries(metrics.map((metric) => [metric, createMetricAxis(metric)])),
    },
    history.map(toTrendAudit),
    history.flatMap(listModelPoints),
  );
