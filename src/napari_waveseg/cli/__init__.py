"""The `waveseg` command. Commands import what they need when they run, so that `--help` is instant."""

import sys

import typer

from napari_waveseg.cli import cohorts, comparing, files, segmenting, training, viewing
from napari_waveseg.cli.console import fail
from napari_waveseg.errors import explain

app = typer.Typer(
    help="Outline cancer on whole-slide images. For research use only.",
    epilog="Example: waveseg segment slide.svs -o results",
    add_completion=False,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

for command, example in (
    (viewing.demo, "demo"),
    (viewing.view, "view slide.svs"),
    (files.info, "info slide.svs --json"),
    (segmenting.segment, "segment a.svs b.svs -o results"),
    (files.export, "export results/a.waveseg a.xml"),
    (files.convert, "convert a.xml a.geojson"),
    (cohorts.evaluate, "evaluate test.csv --model colon"),
    (cohorts.tune, "tune validation.csv -o tuned.wavemodel"),
    (training.train, "train train.csv -o mine.wavemodel --organ colon --target carcinoma"),
    (comparing.compare, "compare train.csv test.csv -o comparison"),
):
    app.command(epilog=f"Example: waveseg {example}")(command)


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        return int(app(arguments or ["--help"], prog_name="waveseg", standalone_mode=False) or 0)
    except typer.Abort:
        return 130
    except Exception as error:
        usage = getattr(error, "format_message", None)
        fail(usage() if usage else explain(error))
        return 2 if usage else 1
