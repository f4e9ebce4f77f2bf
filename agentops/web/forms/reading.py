"""What every form uses to read its values."""

from typing import Any

from django import forms

from access.errors import BadInput


class Text(forms.CharField):
    """Browsers send each line break as two characters."""

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


def first_error(form: forms.Form) -> str:
    name, errors = next(iter(form.errors.items()))
    return f"{form[name].label}: {errors[0]}"


def cleaned(form: forms.Form) -> dict[str, Any]:
    if not form.is_valid():
        raise BadInput(first_error(form))
    return form.cleaned_data
