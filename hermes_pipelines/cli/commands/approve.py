import click


@click.command()
@click.argument("job")
@click.argument("version", default="")
@click.option("--show", is_flag=True, help="Print the pending output without approving it.")
def command(job: str, version: str, show: bool) -> None:
    """Publish an L2 job's pending output. With VERSION, only if that version is pending."""
    from hermes_pipelines.analytics.catalog import discover_aggregates
    from hermes_pipelines.cli.jobs import validate_job_name
    from hermes_pipelines.formatting import replace_control_characters
    from hermes_pipelines.operations import approval
    from hermes_pipelines.settings import load_settings

    settings = load_settings()
    validate_job_name(settings, job)
    if show:
        for line in approval.read_pending_output(settings, job).format_preview().splitlines():
            click.echo(replace_control_characters(line))
        return
    aggregate = discover_aggregates().get(job)
    output = approval.approve_output(settings, job, version, aggregate.inputs if aggregate else ())
    if output.written_by_job:
        click.echo(f"Approved {output.version[:12]}. Running {job} to write it.")
        _run_job(job)
    else:
        click.echo(
            replace_control_characters(
                f"Published {output.version[:12]} of {job}. {output.summary}"
            )
        )
        from hermes_pipelines.defs.approvals import record_approval

        record_approval(settings, job, output)


def _run_job(job_name: str) -> None:
    from hermes_pipelines.cli.jobs import load_defined_jobs
    from hermes_pipelines.cli.output import print_asset_reports
    from hermes_pipelines.defs.materialize import materialize_assets

    if not print_asset_reports(materialize_assets(load_defined_jobs().get(job_name, [job_name]))):
        raise SystemExit(1)
