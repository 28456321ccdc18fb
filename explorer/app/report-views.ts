// The views whose content the server renders with the report's findings, charts and tables.
import { type ComponentChild, h } from 'preact';
import { useState } from 'preact/hooks';
import type { CaseQuery, FindingItem, ScopeInfo, ScopeName } from '../api.ts';
import { renderButton, renderMarkup, renderSelect, toOptions } from './controls.ts';
import { renderAnswer, useEndpoint } from './requests.ts';

const TONE_LABELS: Readonly<Record<string, string>> = {
  bad: 'Serious',
  doubtful: 'Caution',
  good: 'Good',
  neutral: 'Note',
};

export function FindingsView({
  scope,
  info,
  onQuery,
}: {
  scope: number;
  info: ScopeInfo;
  onQuery(query: CaseQuery): void;
}): ComponentChild {
  const answer = useEndpoint('listFindings', { scope }, []);
  const renderList = (items: readonly FindingItem[]): ComponentChild =>
    h(
      'ul',
      { class: 'findings' },
      items.map(({ tone, markup, query }) =>
        h(
          'li',
          null,
          h('span', { class: `badge ${tone}` }, TONE_LABELS[tone]),
          renderMarkup('span', markup),
          query && info.hasCohort && renderButton('Show the cases', () => onQuery(query)),
        ),
      ),
    );
  return h(
    'section',
    null,
    h('h2', null, 'Findings'),
    renderAnswer(answer, ({ findings, zones }) => [
      findings.length > 0 ? renderList(findings) : h('p', null, 'The audit has no findings.'),
      zones.length > 0 && [h('h2', null, 'Every critical zone'), renderList(zones)],
    ]),
  );
}

export function SubgroupsView({ scope, info }: { scope: number; info: ScopeInfo }): ComponentChild {
  const modelNames = info.models.map(({ name }) => name);
  const groupings = info.isHourly ? [] : info.groupings;
  const [model, setModel] = useState(modelNames[0] ?? '');
  const [grouping, setGrouping] = useState(groupings.at(0));
  const answer = useEndpoint('renderSubgroups', { scope, model, grouping }, [model, grouping]);
  const groupingOptions = [...toOptions(groupings), { label: "The report's subgroups", value: undefined }];
  return h(
    'section',
    null,
    h('h2', null, 'Subgroups'),
    groupings.length > 0 &&
      h(
        'div',
        { class: 'controls' },
        renderSelect('Divide by', groupingOptions, grouping, setGrouping),
        grouping && renderSelect('Model', toOptions(modelNames), model, setModel),
      ),
    renderAnswer(answer, ({ markup }) => renderMarkup('div', markup)),
  );
}

export function ComparisonView({ scopes }: { scopes: readonly ScopeName[] }): ComponentChild {
  const models = scopes.flatMap(({ name, models: modelNames }, scope) =>
    modelNames.map((model) => ({ scope, model, label: scopes.length > 1 ? `${model}: ${name}` : model })),
  );
  // With two runs, the first model is compared with itself in the other run.
  const [indices, setIndices] = useState([
    0,
    Math.max(
      Math.min(1, models.length - 1),
      models.findIndex(({ scope, model }) => scope > 0 && model === models[0].model),
    ),
  ]);
  const answer = useEndpoint(
    'renderComparison',
    models.length > 0 ? { models: indices.map((index) => models[index]) } : undefined,
    [indices],
  );
  const options = models.map(({ label }, value) => ({ label, value }));
  return h(
    'section',
    null,
    h('h2', null, 'Compare'),
    h(
      'div',
      { class: 'controls' },
      ['Model A', 'Model B'].map((label, side) =>
        renderSelect(label, options, indices[side], (index) => setIndices(indices.with(side, index))),
      ),
    ),
    renderAnswer(answer, ({ markup }) => renderMarkup('div', markup)),
  );
}
