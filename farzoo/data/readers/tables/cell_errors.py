"""Cells that hold a spreadsheet's error in place of a value."""

import re

UNCALCULATED = "#UNCALCULATED!"
"""Stands for a formula with no stored value."""

# A CSV has them in the language of the Excel that saved it. All end in ! or ?, but for the forms of #N/A.
_ERROR = re.compile(
    r"#[¡¿]?[^\W\d_][\w./ ]+[!?]"
    r"|#(\w/\w|N/DISP|NV|YOK|HIÁNYZIK|NEDOSTUPNÝ|NENÍ_K_DISPOZICI|GETTING_DATA)"
    r"|(Err|Fehler) ?:[57]\d\d"
)


def is_error(cell: str) -> bool:
    return _ERROR.fullmatch(cell) is not None


def error_message(column: str, cell: str) -> str:
    if cell == UNCALCULATED:
        return (
            f"the column '{column}' has a formula with no stored value.\n"
            "Open the workbook in a spreadsheet program and save it, so that its formulas are calculated."
        )
    return f"the column '{column}' has the spreadsheet error {cell}.\nCorrect the formula, or type the value."
