"""What was filled in or noted on a PDF's page, which is no part of the page's own text."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pypdfium2 import PdfPage, raw

_TICKED = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_CHOSEN = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)


def annotations_of(page: PdfPage) -> list[str]:
    """The document's forms must have been set up before the page was opened."""
    if not raw.FPDFPage_GetAnnotCount(page):
        return []
    with _form_of(page) as form:
        return list(dict.fromkeys(filter(None, _described(page, form))))


@contextmanager
def _form_of(page: PdfPage) -> Iterator[Any]:
    if page.formenv:
        yield page.formenv
        return
    # Programs that join or split files keep the fields but drop their form.
    settings = raw.FPDF_FORMFILLINFO(version=2)
    form = raw.FPDFDOC_InitFormFillEnvironment(page.pdf, settings)
    raw.FORM_OnAfterLoadPage(page, form)
    try:
        yield form
    finally:
        raw.FORM_OnBeforeClosePage(page, form)
        raw.FPDFDOC_ExitFormFillEnvironment(form)


def _described(page: PdfPage, form: Any) -> Iterator[str]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            kind = raw.FPDFAnnot_GetSubtype(annotation)
            if kind == raw.FPDF_ANNOT_WIDGET:
                name, value = _field(form, annotation)
                yield value and f"[Form field]\n{name}: {value}"
            elif kind not in (raw.FPDF_ANNOT_POPUP, raw.FPDF_ANNOT_LINK):
                comment = _entry(annotation, b"Contents")
                yield comment and f"[Comment]\n{comment}"
        finally:
            raw.FPDFPage_CloseAnnot(annotation)


def _field(form: Any, widget: Any) -> tuple[str, str]:
    """Its name and value. They may stand in a parent, which only the form knows."""
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    if kind < 0:
        return _entry(widget, b"T"), _entry(widget, b"V")
    name = _text(raw.FPDFAnnot_GetFormFieldName, form, widget)
    label = _text(raw.FPDFAnnot_GetFormFieldAlternateName, form, widget)
    name += f" ({label})" if label not in ("", name) else ""
    value = _text(raw.FPDFAnnot_GetFormFieldValue, form, widget)
    if kind in _TICKED:
        choice = _text(raw.FPDFAnnot_GetFormFieldExportValue, form, widget)
        state = "checked" if raw.FPDFAnnot_IsChecked(form, widget) else "not checked"
        is_alone = raw.FPDFAnnot_GetFormControlCount(form, widget) == 1
        return (name if is_alone and choice in ("Yes", "On") else f"{name}, {choice}"), state
    if kind in _CHOSEN:
        options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
        chosen = (each for each in options if raw.FPDFAnnot_IsOptionSelected(form, widget, each))
        labels = (_text(raw.FPDFAnnot_GetOptionLabel, form, widget, each) for each in chosen)
        return name, ", ".join(labels) or value
    return name, value


def _entry(annotation: Any, key: bytes) -> str:
    return _text(raw.FPDFAnnot_GetStringValue, annotation, key)


def _text(getter: Callable[..., int], *arguments: object) -> str:
    size = getter(*arguments, None, 0)
    units = (ctypes.c_ushort * (size // 2))()
    getter(*arguments, units, size)
    text = bytes(units).decode("utf-16-le", "replace").replace("\0", "")
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()
