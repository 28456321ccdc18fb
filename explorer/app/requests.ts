// Calls the server's endpoints from components.
import { type ComponentChildren, h } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Api } from '../api.ts';

export interface Answer<Result> {
  readonly result?: Result;
  readonly error?: string;
}

export async function callEndpoint<Name extends keyof Api>(
  name: Name,
  request: Api[Name][0],
): Promise<Answer<Api[Name][1]>> {
  try {
    return await (await fetch(name, { method: 'POST', body: JSON.stringify(request) })).json();
  } catch {
    return { error: 'The explorer has stopped. Run `crashcart explore` again.' };
  }
}

/**
 * Returns the answer to `request`. While a newer request is under way, it returns the previous answer with `isStale`.
 * At most one request is in flight, so that dragging builds up no queue.
 */
export function useEndpoint<Name extends keyof Api>(
  name: Name,
  request: Api[Name][0] | undefined,
  dependencies: readonly unknown[],
): Answer<Api[Name][1]> & { readonly isStale: boolean } {
  const [state, setState] = useState<{ answer: Answer<Api[Name][1]>; dependencies?: readonly unknown[] }>({
    answer: {},
  });
  const queue = useRef(Promise.resolve());
  useEffect(() => {
    let isLatest = true;
    queue.current = queue.current.then(async () => {
      if (isLatest) setState({ answer: request ? await callEndpoint(name, request) : {}, dependencies });
    });
    return () => {
      isLatest = false;
    };
  }, dependencies);
  return {
    ...state.answer,
    isStale: !state.dependencies?.every((value, index) => Object.is(value, dependencies[index])),
  };
}

/** Renders the result of `answer`, or its error, or that it is pending. */
export function renderAnswer<Result>(
  { result, error, isStale }: Answer<Result> & { readonly isStale: boolean },
  renderResult: (result: Result) => ComponentChildren,
): ComponentChildren {
  if (isStale) return h('p', { class: 'note' }, 'Loading…');
  return error ? h('p', { class: 'note', role: 'alert' }, error) : result && renderResult(result);
}
