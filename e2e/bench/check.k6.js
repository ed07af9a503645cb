// 50 virtual users for 30 seconds, asking for 90% free and 10% taken names.
//
//   k6 run e2e/bench/check.k6.js
//
// VACANCY_URL, VACANCY_ADMIN_URL and the two tokens are read as `vacancy bench` reads them.
import http from 'k6/http';
import { check } from 'k6';
import { Rate } from 'k6/metrics';

export const options = { vus: 50, duration: '30s', thresholds: { checks: ['rate==1'] } };

const api = __ENV.VACANCY_URL || 'http://127.0.0.1:8080';
const admin = __ENV.VACANCY_ADMIN_URL || 'http://127.0.0.1:8081';
const bearer = (token) => (token ? { Authorization: `Bearer ${token}` } : {});
const avoided = new Rate('lookups_avoided');

export function setup() {
  // Every virtual user gets its own copy of this list.
  return http.get(`${admin}/v1/sample`, { headers: bearer(__ENV.VACANCY_ADMIN_TOKEN) }).json('names').slice(0, 5000);
}

export default function (names) {
  const taken = Math.random() < 0.1;
  const name = taken ? names[Math.floor(Math.random() * names.length)] : `k6${Math.random().toString(36).slice(2)}`;
  const response = http.get(`${api}/v1/check?name=${encodeURIComponent(name)}`, {
    headers: bearer(__ENV.VACANCY_API_TOKEN),
    tags: { name: 'check' },
  });
  const answer = response.status === 200 ? response.json() : {};
  check(answer, { 'the answer is right': (a) => a.available === !taken });
  avoided.add(answer.source === 'filter');
}
