// A workflow for each stage, so that each has its own name and history in Temporal's UI.
import { executeStage, type StageWorkflow } from './execute-stage.ts';

export const prepareCohort: StageWorkflow = (input) => executeStage('prepare', input);
export const trainModels: StageWorkflow = (input) => executeStage('train', input);
export const prepareCases: StageWorkflow = (input) => executeStage('cases', input);
export const evaluateModels: StageWorkflow = (input) => executeStage('evaluate', input);
export const auditResponsiveness: StageWorkflow = (input) => executeStage('responsiveness', input);
export const simulateRetraining: StageWorkflow = (input) => executeStage('retraining', input);
export const simulateFutureModel: StageWorkflow = (input) => executeStage('future-model', input);
export const simulateConcurrentModels: StageWorkflow = (input) => executeStage('concurrent', input);
