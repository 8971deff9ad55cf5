"""Options that several commands share."""

from typing import Annotated

from typer import Argument, Option

Text = str | None
Texts = list[str] | None

Source = Annotated[
    str, Argument(metavar="DATA|SPEC.toml", help="A table, such as a CSV, Excel or Parquet file, or a spec.")
]
RunName = Annotated[str, Argument(metavar="RUN", help="A run's id, or a name, which means the run last given it.")]
Data = Annotated[Text, Option(metavar="FILE", help="Use this file in place of the spec's.")]
Target = Annotated[Text, Option(metavar="COL", help="The column to predict.")]
Feature = Annotated[Texts, Option(metavar="COL", help="Predict from this column. Repeatable; default: all usable.")]
Drop = Annotated[Texts, Option(metavar="COL", help="Leave this column out. Repeatable.")]
By = Annotated[Texts, Option(metavar="COL", help="Audit the groups of this column. Repeatable.")]
Time = Annotated[Text, Option(metavar="COL|none", help="When each row happened. Default: recognised.")]
Group = Annotated[Text, Option(metavar="COL|none", help="Rows that share this value are one entity.")]
Duplicates = Annotated[Text, Option(metavar="together|independent", help="How to treat exact copies of a row.")]
Level = Annotated[float | None, Option(help="The promised coverage, such as 0.9.")]
Method = Annotated[Text, Option(help="cv-plus, pooled, split-cqr, split-residual or uncalibrated.")]
Calibrate = Annotated[Text, Option(metavar="COL", help="Calibrate each group of this column on its own.")]
Tolerance = Annotated[float | None, Option(help="The shortfall to tolerate. Default: (1 − level) / 5, up to 0.02.")]
Where = Annotated[Text, Option("--filter", metavar="QUERY", help="Filters as in a link: 'in.Brand=BMW&min.Year=2010'.")]
Seed = Annotated[int | None, Option(help="Seeds the splits and the models. Default: 42.")]
Name = Annotated[Text, Option(help="A name for it. Default: the file's.")]
Public = Annotated[bool | None, Option("--public/--private", help="Whether a hosted site shows it without sign-in.")]
PublicRows = Annotated[
    bool | None, Option("--public-rows/--private-rows", help="Whether a public run shows its rows without sign-in too.")
]
Scheduler = Annotated[Text, Option(metavar="ADDRESS", help="Send the fits to this Dask scheduler.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Missing = Annotated[Texts, Option(metavar="TEXT", help="Cells with this text or number are missing. Repeatable.")]
NotMissing = Annotated[Texts, Option(metavar="NUMBER", help="A real value that looks like a code. Repeatable.")]
Decimal = Annotated[Text, Option(metavar=".|,", help="The decimal mark, where the file leaves it ambiguous.")]
DateOrder = Annotated[Text, Option(metavar="day-first|month-first", help="Where the file leaves it ambiguous.")]
Sheet = Annotated[Text, Option(help="The workbook's sheet to read.")]
Encoding = Annotated[Text, Option(help="The text's encoding, if it is misread.")]
