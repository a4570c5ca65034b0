"""`rio rspca`. rio imports every plugin at each start, so the commands load only when used."""

import click


class _Lazy(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        from rspca.frontends.cli import main

        return main.list_commands(ctx)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        from rspca.frontends.cli import main

        return main.get_command(ctx, cmd_name)


rspca = _Lazy("rspca", help="Principal components, colour composites and repairs.")
