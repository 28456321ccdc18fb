/**
 * Calls `executeNode` on each node as soon as its dependencies, the keys in `needs`, have ended. `nodes` must be in
 * topological order, and `executeNode` returns whether it succeeded.
 */
export async function executeGraph<Node extends { readonly key: string; readonly needs: readonly string[] }>(
  nodes: readonly Node[],
  executeNode: (node: Node, dependenciesSucceeded: boolean) => Promise<boolean>,
): Promise<void> {
  const outcomes = new Map<string, Promise<boolean>>();
  for (const node of nodes) {
    const dependencies = Promise.all(node.needs.map((key) => outcomes.get(key)));
    outcomes.set(
      node.key,
      dependencies.then((succeeded) => executeNode(node, succeeded.every(Boolean))),
    );
  }
  await Promise.all(outcomes.values());
}
