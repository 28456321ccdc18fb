/** The style of one series. `dash` duplicates `color`, for color-blind readers and grayscale printing. */
export interface SeriesStyle {
  readonly color: string;
  readonly dash?: string;
}

// The Okabe-Ito palette without yellow, which has low contrast on white, then four of Paul Tol's muted colors.
const CATEGORICAL_COLORS = [
  ...['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9'],
  ...['#332288', '#882255', '#999933', '#000000'],
];
const DASH_PATTERNS = [undefined, '7 3', '2 3', '8 3 2 3'];

export const getSeriesStyle = (seriesIndex: number): SeriesStyle => ({
  color: CATEGORICAL_COLORS[seriesIndex % CATEGORICAL_COLORS.length],
  dash: DASH_PATTERNS[Math.floor(seriesIndex / 3) % DASH_PATTERNS.length],
});

// Viridis, from green to dark violet.
const ORDINAL_COLORS = [
  '#6ccd5a',
  '#35b779',
  '#1f9e89',
  '#26828e',
  '#31688e',
  '#3e4989',
  '#482878',
  '#440154',
];

/** Styles one of `seriesCount` ordered series, such as rates. A higher `seriesIndex` is darker. */
export const getOrdinalStyle = (seriesIndex: number, seriesCount: number): SeriesStyle => ({
  color:
    ORDINAL_COLORS[Math.round(((ORDINAL_COLORS.length - 1) * seriesIndex) / Math.max(1, seriesCount - 1))],
});

/** For a comparator: an ideal, a baseline or standard care. */
export const REFERENCE_STYLE: SeriesStyle = { color: '#66707a', dash: '4 3' };

export const ZONE_COLORS = { critical: '#f8d9cb', abnormal: '#fdf3d7', normal: '#e3eff7' } as const;

/** In every chart, red means an alert or a risk above the threshold, and gray a risk below it. */
export const RISK_COLORS = {
  lowest: '#f1f3f5',
  lower: '#d9dee3',
  low: '#b8c1ca',
  high: '#d7301f',
  raised: '#fc9e76',
} as const;
