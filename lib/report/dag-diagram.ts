import { Graph, layout } from '@dagrejs/dagre';
import * as Plot from '@observablehq/plot';
import { groups, max, min, sort } from 'd3-array';
import type { Manifest } from '../dag/manifest.ts';
import { type Panel, renderFigure } from '../rendering/figure.ts';
import type { Content } from '../rendering/html.ts';
import { REFERENCE_STYLE, ZONE_COLORS } from '../rendering/palette.ts';

/** All the tasks of one activity. */
interface ActivityNode {
  readonly name: string;
  readonly taskCount: number;
  /** The direct dependencies that are not also indirect ones. */
  readonly dependencies: ReadonlySet<string>;
  readonly ancestors: ReadonlySet<string>;
}

/** A node after layout. `x` and `y` are its center, in pixels. */
interface NodeBox {
  readonly label: string;
  readonly x: number;
  readonly y: number;
  readonly width: number;
  readonly height: number;
}

/** In pixels. */
const CHARACTER_WIDTH = 6.4;
const NODE_PADDING = 16;
const NODE_HEIGHT = 28;

/**
 * Merges the tasks of each activity into one node, and returns the transitive reduction. `tasks` is in topological
 * order. Merging can create cycles, so an edge from an activity whose first task is deeper in the DAG is dropped.
 */
function groupTasksByActivity(tasks: Manifest['plan']): ActivityNode[] {
  const depths = new Map<string, number>();
  for (const { key, needs } of tasks)
    depths.set(key, 1 + (max(needs, (dependency) => depths.get(dependency)) ?? 0));
  const activityNames = new Map(tasks.map(({ key, step }) => [key, step]));
  const activities = sort(
    groups(tasks, ({ step }) => step),
    ([, activityTasks]) => min(activityTasks, ({ key }) => depths.get(key)),
  );
  const nodes = new Map<string | undefined, ActivityNode>();
  for (const [name, activityTasks] of activities) {
    const parents = activityTasks.flatMap(({ needs }) =>
      needs.flatMap((key) => nodes.get(activityNames.get(key)) ?? []),
    );
    const direct = new Set(parents.map((parent) => parent.name));
    const indirect = new Set([...new Set(parents)].flatMap(({ ancestors }) => [...ancestors]));
    nodes.set(name, {
      name,
      taskCount: activityTasks.length,
      dependencies: direct.difference(indirect),
      ancestors: direct.union(indirect),
    });
  }
  return nodes.values().toArray();
}

const formatNodeLabel = ({ name, taskCount }: ActivityNode): string =>
  name.replace(/[A-Z]/g, ' $&').toLowerCase() + (taskCount > 1 ? ` ×${taskCount}` : '');

function createGraphPanel(nodes: readonly ActivityNode[]): Panel {
  const graph = new Graph();
  graph.setGraph({ nodesep: 14, edgesep: 14, ranksep: 36, marginx: 2, marginy: 2 });
  for (const node of nodes) {
    const label = formatNodeLabel(node);
    graph.setNode(node.name, {
      label,
      width: NODE_PADDING + CHARACTER_WIDTH * label.length,
      height: NODE_HEIGHT,
    });
    for (const dependency of node.dependencies) graph.setEdge(dependency, node.name, {});
  }
  layout(graph);

  const boxes: NodeBox[] = nodes.map(({ name }) => graph.node(name));
  // Dagre clips an edge at any side of a node, so it can cross a neighbor. These run from bottom center to top center.
  const edgePaths = nodes.flatMap(({ name, dependencies }) =>
    [...dependencies].map((dependency) => {
      const [source, target]: NodeBox[] = [graph.node(dependency), graph.node(name)];
      return [
        { x: source.x, y: source.y + NODE_HEIGHT / 2 },
        ...graph.edge(dependency, name).points.slice(2, -2),
        { x: target.x, y: target.y - NODE_HEIGHT / 2 },
      ];
    }),
  );
  const { width = 0, height = 0 } = graph.graph();
  return {
    plot: {
      width: Math.ceil(width),
      height: Math.ceil(height),
      marginTop: 0,
      marginRight: 0,
      marginBottom: 0,
      marginLeft: 0,
      x: { type: 'identity', axis: null },
      y: { type: 'identity', axis: null },
      marks: [
        edgePaths.map((points) =>
          Plot.line(points, {
            x: 'x',
            y: 'y',
            curve: 'bump-y',
            stroke: REFERENCE_STYLE.color,
            strokeWidth: 1,
          }),
        ),
        Plot.rect(boxes, {
          x1: (box) => box.x - box.width / 2,
          x2: (box) => box.x + box.width / 2,
          y1: (box) => box.y - box.height / 2,
          y2: (box) => box.y + box.height / 2,
          fill: ZONE_COLORS.normal,
          rx: 4,
        }),
        Plot.text(boxes, { x: 'x', y: 'y', text: 'label' }),
      ],
    },
  };
}

/** Renders the run's DAG with one node per activity. */
export function renderDagDiagram({ plan }: Manifest): Content {
  const nodes = groupTasksByActivity(plan);
  return renderFigure({
    id: 'plan',
    title: 'The steps of the audit',
    caption:
      'Read downwards: each step uses those joined to it from above. The number is how many times it ran.',
    panelsPerRow: 1,
    panels: nodes.length > 0 ? [createGraphPanel(nodes)] : [],
    data: nodes.map(({ name, taskCount, dependencies }) => ({
      step: name,
      tasks: taskCount,
      needs: [...dependencies].join(' '),
    })),
  });
}
