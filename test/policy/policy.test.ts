import assert from 'node:assert/strict';
import { DOMParser } from 'linkedom';
import { formatJunitReport } from '#lib/policy/junit.ts';
import { evaluateRule } from '#lib/policy/verdict.ts';
import { parseStudy } from '#lib/study/load.ts';

describe('a policy', () => {
  const cases = [
    ['passes clear of the limit', { min: 0.7 }, [0.8, 0.75, 0.85], true, false],
    ['passes inconclusively', { min: 0.78 }, [0.8, 0.75, 0.85], true, true],
    ['fails inconclusively', { min: 0.82 }, [0.8, 0.75, 0.85], false, true],
    ['fails clear of the limit', { max: 0.7 }, [0.8, 0.75, 0.85], false, false],
    ['applies both limits', { min: 0.5, max: 0.84 }, [0.8, 0.75, 0.85], true, true],
    ['passes on the limit, whatever the rounding', { min: 0.9 }, [0.3 * 3, null, null], true, false],
    ['passes a fraction of 1 inconclusively at a minimum of 1', { min: 1 }, [1, 0.9, 1], true, true],
    ['fails what was not computed', { max: 1 }, [null, null, null], false, false],
  ];
  for (const [title, rule, [value, lower, upper], passed, inconclusive] of cases)
    it(title, () => assert.deepEqual(evaluateRule(rule, { value, lower, upper }), { passed, inconclusive }));

  const invalidRules = [
    [{ metric: 'aurco', min: 0.7 }, /Did you mean "auroc"/],
    [{ metric: 'auroc' }, /a `min`, a `max` or both/],
    [{ metric: 'auroc', min: 0.9, max: 0.8 }, /No value could pass/],
    [{ metric: 'alert-rate', max: 20 }, /write 90% as 0.9/],
    [{ metric: 'auroc', min: 0.7, zone: 'each' }, /not reported by zone/],
    [{ metric: 'auroc', min: 0.7, model: 'logistc' }, /Did you mean "logistic"/],
    [{ metric: 'auroc', min: 0, minus: 'news2' }, /no model "news2"/],
    [{ metric: 'auroc', min: 0, minus: 'logistic' }, /two different models/],
  ];
  for (const [rule, message] of invalidRules) {
    it(`refuses ${JSON.stringify(rule)}`, () => {
      const study = {
        name: 'test',
        cohort: { format: 'synthetic-icu' },
        models: ['logistic'],
        policy: [rule],
      };
      assert.throws(() => parseStudy(study, '.'), { name: 'InputError', message });
    });
  }

  it("keeps the user's names as text in JUnit, and gives no value", () => {
    const model = '"/><x a="\u0001';
    const ruleResult = {
      model,
      rule: 1,
      metric: 'auroc',
      scope: 'age = <45',
      min: 0.7,
      max: null,
      value: 0.612,
      passed: false,
    };
    const report = formatJunitReport('</testsuite>', [ruleResult]);
    const [testCase, ...others] = new DOMParser()
      .parseFromString(report, 'text/xml')
      .querySelectorAll('testcase');
    assert.deepEqual([testCase.children[0].localName, others], ['failure', []]);
    assert.ok(!['<x', '<45', '\u0001', '0.61'].some((text) => report.includes(text)));
  });
});
