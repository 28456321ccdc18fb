// The bands of depth and duration by which transplanted episodes are reported.
import { findBand } from '../cohort/news2.ts';
import type { EpisodeSpec } from './suites/suite.ts';

/** Each list is ascending. Depth is in the unit of `computeCriticalDepth`, and duration in hours. */
export const EPISODE_BANDS = {
  depth: [{ name: 'marginal', up_to: 0.1 }, { name: 'moderate', up_to: 0.3 }, { name: 'deep' }],
  duration: [
    { name: 'up-to-1h', up_to: 1 },
    { name: 'up-to-2h', up_to: 2 },
    { name: 'up-to-4h', up_to: 4 },
    { name: 'up-to-12h', up_to: 12 },
    { name: 'over-12h' },
  ],
};
export type EpisodeDimension = keyof typeof EPISODE_BANDS;

const BAND_RESOLUTION = 0.001;

/** Returns the donor and the bands of `episode`. A value that does not apply is the empty string. */
export const labelEpisode = (episode?: EpisodeSpec): Record<'donor' | EpisodeDimension, string> => ({
  donor: episode?.donor ?? '',
  depth: episode ? findBand(EPISODE_BANDS.depth, episode.depth, BAND_RESOLUTION).name : '',
  duration:
    episode?.hours === undefined ? '' : findBand(EPISODE_BANDS.duration, episode.hours, BAND_RESOLUTION).name,
});
