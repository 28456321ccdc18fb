import jStat from 'jstat';

/** Returns the factor that widens each of `count` 95% intervals so that all hold together, by Bonferroni's inequality. */
export const getBonferroniFactor = (count: number): number =>
  jStat.normal.inv(1 - 0.025 / count, 0, 1) / jStat.normal.inv(0.975, 0, 1);
