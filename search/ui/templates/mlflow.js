// Runs before MLflow's own page. VIEWS holds each search's experiment, its time of creation and its view.

// The UI forgets a view and a mode that a link names, and after a reload takes those in the browser's storage.
// A view is stored once, so that the user's own changes to it last. The assistant would cover its columns.
localStorage["mlflow.workflowType_v1"] = '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = "true";
for (const [id, created, view] of VIEWS) {
  if (localStorage[`bertoxic.view.${id}`] === created + view) continue;
  localStorage[`bertoxic.view.${id}`] = created + view;
  localStorage[`MLflowLocalStorage-1.1-ExperimentPage-["${id}"]-ReactComponentState`] = view;
}

// The UI loads 100 runs at a time, and its charts draw only those that are loaded.
const MLFLOW_PAGE = 100, RUNS_AT_ONCE = 1000, plainFetch = fetch;
window.fetch = (url, options) => {
  const query = String(url).endsWith("/runs/search") && JSON.parse(options.body);
  if (query?.max_results !== MLFLOW_PAGE) return plainFetch(url, options);
  return plainFetch(url, {...options, body: JSON.stringify({...query, max_results: RUNS_AT_ONCE})});
};
