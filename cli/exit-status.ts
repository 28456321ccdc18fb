export const exitStatus = { success: 0, policyFailed: 1, badInput: 2, otherError: 3 } as const;
