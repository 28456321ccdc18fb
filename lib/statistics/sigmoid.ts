/** The logistic function, which maps log odds to a probability. */
export const sigmoid = (logit: number): number => 1 / (1 + Math.exp(-logit));
