"""A Maker-Checker review job as a graph-backed asset.

    prepare ─► maker 1 ─► checker 1 ─► maker 2 ─► checker 2 ─► maker 3 ─► checker 3
       └──────────────────────┴────────────────────────┴───────────────────────┴─► publish

The rounds are unrolled, so that a retry repeats one LLM call with its feedback intact. No step
acquires a job lock: the steps read only published data, and may wait minutes for an LLM.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version as get_package_version
from typing import TYPE_CHECKING, Any

import dagster as dg

from hermes_pipelines.defs import tags
from hermes_pipelines.defs.io_managers import AGGREGATE_IO_MANAGER_KEY, STEP_IO_MANAGER_KEY
from hermes_pipelines.defs.namespace import AssetNamespace, build_asset_tags
from hermes_pipelines.defs.resources import RESOURCE_KEYS, load_resource_settings
from hermes_pipelines.defs.runtime.observations import PUBLISHED_STATUSES, build_observation
from hermes_pipelines.defs.runtime.supervision import (
    FORCE_CONFIG_SCHEMA,
    RETRY_POLICY,
    supervise_op,
)
from hermes_pipelines.operations.attempt import StepAttempt
from hermes_pipelines.operations.state.run_results import RunResult
from hermes_pipelines.review.job_config import MARKET_BRIEFING, MAX_ROUNDS, ReviewJobConfig
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import published
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors

if TYPE_CHECKING:
    from hermes_pipelines.review.state import ReviewRound


CELERY_QUEUE_TAG = "dagster-celery/queue"
_MAX_PROBLEMS_SHOWN = 25

ReviewJobLoader = Callable[[Settings], tuple[ReviewJobConfig, str | None]]
"""Returns the review job's config at run start, and its schedule's latest tick."""


@dataclass(frozen=True)
class ReviewRunState:
    """The value passed between steps. Drafts are stored in the data directory by `run_id`."""

    run_id: str
    version: str = ""
    schedule_tick: str | None = None
    status: str | None = None
    """Set once the run has finished."""
    detail: str = ""


def build_review_asset(
    name: str,
    load_config: ReviewJobLoader,
    deps: Sequence[str],
    description: str,
    namespace: AssetNamespace,
) -> dg.AssetsDefinition:
    is_built_in = name == MARKET_BRIEFING.name
    # Op names must be unique in a code location. The aliases are short, to fit the UI's boxes.
    op_prefix = namespace.build_op_name(name)
    prepare = _build_prepare_op(name, op_prefix, load_config, deps).alias("prepare")
    publish = _build_publish_op(name, op_prefix).alias("publish")
    rounds = [
        (
            _build_maker_op(name, op_prefix, round_number).alias(f"maker_{round_number}"),
            _build_checker_op(name, op_prefix, round_number).alias(f"checker_{round_number}"),
        )
        for round_number in range(1, MAX_ROUNDS + 1)
    ]

    config = dg.ConfigMapping(lambda config: {"prepare": {"config": config}}, FORCE_CONFIG_SCHEMA)

    @dg.graph(name=op_prefix, ins={dep: dg.GraphIn() for dep in deps}, config=config)
    def review_graph(**upstream: Any) -> Any:
        finished, draft = prepare(**upstream)
        finished_outputs = [finished]
        for maker, checker in rounds[:-1]:
            finished, draft = checker(maker(draft))
            finished_outputs.append(finished)
        maker, checker = rounds[-1]
        return publish([*finished_outputs, checker(maker(draft))])

    return dg.AssetsDefinition.from_graph(
        review_graph,
        keys_by_input_name={dep: namespace.build_key(dep) for dep in deps},
        keys_by_output_name={"result": namespace.build_key(name)},
        descriptions_by_output_name={"result": description},
        group_name="briefings" if is_built_in else "own_jobs",
        code_versions_by_output_name={"result": get_package_version("hermes-pipelines")},
        tags_by_output_name={
            "result": build_asset_tags(name, "briefing" if is_built_in else "own_jobs")
        },
    )


def _build_op_decorator(
    name: str, output_names: Sequence[str] = ("result",), **options: Any
) -> Callable[..., Any]:
    options.setdefault(
        "out",
        {
            output_name: dg.Out(
                ReviewRunState, is_required=False, io_manager_key=STEP_IO_MANAGER_KEY
            )
            for output_name in output_names
        },
    )
    options.setdefault("required_resource_keys", RESOURCE_KEYS)
    return dg.op(name=name, retry_policy=RETRY_POLICY, **options)


def _build_prepare_op(
    job_name: str, op_prefix: str, load_config: ReviewJobLoader, deps: Sequence[str]
) -> Any:
    @_build_op_decorator(
        f"{op_prefix}_prepare",
        ("done", "draft"),
        ins={dep: dg.In(dg.Nothing) for dep in deps},
        config_schema=FORCE_CONFIG_SCHEMA,
    )
    def prepare_review(context: dg.OpExecutionContext) -> Iterator[dg.Output[ReviewRunState]]:
        """Read STATE.md and the facts, and end the run if their idempotency key is recorded."""
        from hermes_pipelines.review import steps

        run_state = ReviewRunState(context.run.run_id)
        is_manual = tags.UNATTENDED not in context.run.tags or tags.TRIGGER in context.run.tags
        with supervise_op(context, job_name, concurrency_group=None) as attempt:
            if not attempt.is_paused:
                job_config, schedule_tick = load_config(attempt.settings)
                version = steps.prepare_review(
                    attempt, job_config, schedule_tick, is_manual=is_manual
                )
                run_state = replace(run_state, version=version, schedule_tick=schedule_tick)
        yield dg.Output(
            _advance_run_state(attempt, run_state), "done" if attempt.result else "draft"
        )

    return prepare_review


def _build_maker_op(job_name: str, op_prefix: str, round_number: int) -> Any:
    @_build_op_decorator(f"{op_prefix}_maker_{round_number}", tags={CELERY_QUEUE_TAG: "maker"})
    def write_draft(context: dg.OpExecutionContext, run_state: ReviewRunState) -> Iterator[Any]:
        """Write a draft that cites facts, using the job's lessons and the latest feedback."""
        from hermes_pipelines.client import Client
        from hermes_pipelines.review import steps

        def run_query(query: str | None = None, **fields: Any) -> Any:
            with Client(load_resource_settings(context.resources)[0]) as client:
                return client.query(query, **fields)

        metadata = {}
        with supervise_op(context, job_name, concurrency_group=None, needs_redis=False) as attempt:
            if not attempt.is_paused:
                metadata = _build_draft_metadata(
                    steps.run_maker_round(attempt, run_state.run_id, round_number, run_query)
                )
        yield dg.Output(_advance_run_state(attempt, run_state), metadata=metadata)

    return write_draft


def _build_checker_op(job_name: str, op_prefix: str, round_number: int) -> Any:
    output_names = ("done", "revise") if round_number < MAX_ROUNDS else ("done",)

    @_build_op_decorator(
        f"{op_prefix}_checker_{round_number}", output_names, tags={CELERY_QUEUE_TAG: "checker"}
    )
    def check_draft(context: dg.OpExecutionContext, run_state: ReviewRunState) -> Iterator[Any]:
        """Verify every figure in code, then have the Checker score the draft."""
        from hermes_pipelines.review import steps

        metadata, needs_revision = {}, False
        if not run_state.status:
            with supervise_op(
                context, job_name, concurrency_group=None, needs_redis=False
            ) as attempt:
                if not attempt.is_paused:
                    review_round, passed = steps.run_checker_round(attempt, run_state.run_id)
                    metadata, needs_revision = _build_verdict_metadata(review_round), not passed
            run_state = _advance_run_state(attempt, run_state)
        yield dg.Output(run_state, "revise" if needs_revision else "done", metadata)

    return check_draft


def _build_publish_op(job_name: str, op_prefix: str) -> Any:
    @_build_op_decorator(
        f"{op_prefix}_publish",
        out=dg.Out(is_required=False, io_manager_key=AGGREGATE_IO_MANAGER_KEY),
        # Dagster's config schema for a graph's output needs `io_manager`, though nothing uses it.
        required_resource_keys={*RESOURCE_KEYS, "io_manager"},
    )
    def publish_draft(
        context: dg.OpExecutionContext, run_states: list[ReviewRunState]
    ) -> Iterator[Any]:
        """Publish the approved draft atomically, and send its report once."""
        from hermes_pipelines.review import steps

        (run_state,) = run_states
        if not run_state.status:
            with supervise_op(context, job_name, concurrency_group=None) as attempt:
                if not attempt.is_paused:
                    steps.publish_review(attempt, run_state.run_id, run_state.schedule_tick)
            run_state = _advance_run_state(attempt, run_state)
        result = RunResult(run_state.status or "", run_state.detail)
        if result.status not in PUBLISHED_STATUSES:
            yield build_observation(context.asset_key, result)
            return
        settings, _ = load_resource_settings(context.resources)
        yield dg.Output(
            None,
            metadata={"status": result.status, "detail": result.detail}
            | build_published_metadata(settings, job_name, run_state.version),
        )

    return publish_draft


def _advance_run_state(attempt: StepAttempt, run_state: ReviewRunState) -> ReviewRunState:
    from hermes_pipelines.review.delivery import mark_report_sent

    if not (run_result := attempt.result):
        return run_state
    if run_result.status in PUBLISHED_STATUSES:
        mark_report_sent(attempt, run_state.version)
    return replace(run_state, status=run_result.status, detail=run_result.detail)


def _build_draft_metadata(review_round: "ReviewRound") -> dict[str, Any]:
    return {"tokens": review_round.tokens, "seconds": round(review_round.duration_secs, 2)}


def _build_verdict_metadata(review_round: "ReviewRound") -> dict[str, Any]:
    if review_round.problems:
        return _build_draft_metadata(review_round) | {
            "refused by code": review_round.problems[:_MAX_PROBLEMS_SHOWN]
        }
    verdict = {
        "total": review_round.total_score,
        "scores": review_round.scores,
        "feedback": review_round.feedback,
    }
    return _build_draft_metadata(review_round) | (verdict if review_round.scores else {})


def build_published_metadata(settings: Settings, job_name: str, version: str) -> dict[str, Any]:
    with translate_redis_errors(settings), connect_redis(settings) as redis:
        values = published.read_intact_values(redis, job_name, version)
    if not values:
        return {}
    ((key, value),) = values.items()
    extras = published.decode_payload(value, None).extras
    metadata = {
        "Redis key": key,
        "text": dg.MetadataValue.md(extras["markdown"]),
        "page": dg.MetadataValue.path(settings.data_dir / "reports" / job_name / "briefing.html"),
        "written by": extras["written_by"],
        "checked by": extras["checked_by"],
        "rounds": len(extras["rounds"]),
        "tokens": extras["tokens"],
        "seconds": round(sum(review_round["seconds"] for review_round in extras["rounds"]), 2),
    }
    if extras["scores"]:
        metadata |= {
            "total": extras["total"],
            "scores": extras["scores"],
            "by round": extras["rounds"],
        }
    return metadata


def build_briefing_asset(namespace: AssetNamespace) -> dg.AssetsDefinition:
    return build_review_asset(
        MARKET_BRIEFING.name,
        lambda _: (MARKET_BRIEFING, None),
        MARKET_BRIEFING.aggregate_names,
        "A summary of changes in the aggregates that have data. A Maker drafts it, code "
        "checks every figure and a Checker scores it. Without an LLM, a template writes it."
        f"\n\n**Redis key:** `{MARKET_BRIEFING.redis_key}`",
        namespace,
    )
