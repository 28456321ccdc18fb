// The explorer's page: a choice of run, and a view for each job.
import { type ComponentChild, Fragment, h, render } from 'preact';
import { useState } from 'preact/hooks';
import type { CaseQuery, ScopeInfo, ScopeName } from '../api.ts';
import { renderButton, renderSelect } from './controls.ts';
import { PatientsView } from './patients-view.ts';
import { ComparisonView, FindingsView, SubgroupsView } from './report-views.ts';
import { callEndpoint, renderAnswer, useEndpoint } from './requests.ts';

const VIEW_NAMES = ['Patients', 'Findings', 'Subgroups', 'Compare'] as const;
type ViewName = (typeof VIEW_NAMES)[number];

interface ScopeProps {
  readonly scope: number;
  readonly scopes: readonly ScopeName[];
  readonly initialInfo: ScopeInfo;
  readonly view: ViewName;
  onView(view: ViewName): void;
}

function ScopeViews({ scope, scopes, initialInfo, view, onView }: ScopeProps): ComponentChild {
  const [info, setInfo] = useState(initialInfo);
  const [query, setQuery] = useState<CaseQuery>({ kind: 'patients', model: info.models[0]?.name ?? '' });
  const onStartModel = async (model: string): Promise<void> =>
    setInfo((await callEndpoint('startModel', { scope, model })).result ?? info);
  const showCases = (caseQuery: CaseQuery): void => {
    setQuery(caseQuery);
    onView('Patients');
    document.querySelector('main')?.focus();
  };
  return h(
    Fragment,
    null,
    // This view stays mounted, so that edits survive a visit to another.
    h(
      'div',
      { hidden: view !== 'Patients' },
      h(PatientsView, { scope, info, query, onQuery: setQuery, onStartModel }),
    ),
    view === 'Findings' && h(FindingsView, { scope, info, onQuery: showCases }),
    view === 'Subgroups' && h(SubgroupsView, { scope, info }),
    view === 'Compare' && h(ComparisonView, { scopes }),
  );
}

function App({ scopes }: { scopes: readonly ScopeName[] }): ComponentChild {
  const [scope, setScope] = useState(0);
  const [view, onView] = useState<ViewName>('Patients');
  const answer = useEndpoint('describeScope', { scope }, [scope]);
  const scopeOptions = scopes.map(({ name }, value) => ({ label: name, value }));
  return h(
    Fragment,
    null,
    h(
      'header',
      null,
      h('p', { class: 'kind' }, 'crashcart explorer · shows patient data'),
      h('h1', null, scopes[scope]?.name ?? 'These results are empty'),
      h(
        'div',
        { class: 'controls' },
        VIEW_NAMES.map((name) => renderButton(name, () => onView(name), { 'aria-pressed': name === view })),
        scopes.length > 1 && renderSelect('Run', scopeOptions, scope, setScope),
      ),
    ),
    h(
      'main',
      { tabindex: -1 },
      renderAnswer(answer, (initialInfo) =>
        h(ScopeViews, { key: scope, scope, scopes, initialInfo, view, onView }),
      ),
    ),
  );
}

render(h(App, { scopes: (await callEndpoint('listScopes', {})).result ?? [] }), document.body);
