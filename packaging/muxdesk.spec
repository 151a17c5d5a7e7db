# PyInstaller runs this for `make bundle`: dist/muxdesk/ on Linux, dist/muxdesk.app on macOS.
import os
import shutil
import sys
import textwrap
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs, collect_submodules, copy_metadata

ROOT = Path(SPECPATH).parent
sys.path.insert(0, str(ROOT))

from muxdesk import __version__

ICON = ROOT / "resources/icons/muxdesk.svg"
# Only a graphics driver's own copies of these fit that driver.
FROM_THE_SYSTEM = ("libstdc++.so", "libgcc_s.so", "libgbm.so", "libfontconfig.so", "libfreetype.so")
# Plugins that the app never loads. Each would bring large libraries with it.
UNUSED_PLUGINS = ("egldeviceintegrations", "libqeglfs", "libqvnc", "libqgtk3", "libqpdf", "virtualkeyboard")
# The source that a host is set up with. Nothing imports it from here.
FOR_HOSTS = [
    (str(path), str(Path("muxdesk/_source", path.parent.relative_to(ROOT / "muxdesk"))))
    for path in (ROOT / "muxdesk").rglob("*.py")
    if not path.is_relative_to(ROOT / "muxdesk/ui")
]


def is_needed(name):
    return not Path(name).name.startswith(FROM_THE_SYSTEM) and not any(
        plugin in name for plugin in UNUSED_PLUGINS
    )


def not_for_the_service(script):
    """PyInstaller's start-up hook for PySide imports Qt, which the service must do without."""
    name, source, kind = script
    if name != "pyi_rth_pyside6":
        return script
    guarded = Path(workpath, f"{name}.py")
    hook = textwrap.indent(Path(source).read_text(), "    ")
    guarded.write_text(f"import sys\nif sys.argv[1:2] not in (['serve'], ['--askpass'], ['--typeset']):\n{hook}")
    return name, str(guarded), kind


def mac_icon():
    from PySide6.QtGui import QImageReader
    from PySide6.QtCore import QSize

    target = Path(workpath, "muxdesk.icns")
    reader = QImageReader(str(ICON))
    reader.setScaledSize(QSize(1024, 1024))
    if not reader.read().save(str(target)):
        sys.exit(f"Qt could not write {target}.")
    return str(target)


def add_desktop_files(bundle):
    linux = ROOT / "packaging/linux"
    for source, folder in (
        (linux / "install.sh", "."),
        (linux / "muxdesk.desktop", "share/applications"),
        (linux / "app.muxdesk.muxdesk.metainfo.xml", "share/metainfo"),
        (ICON, "share/icons/hicolor/scalable/apps"),
    ):
        (bundle / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(source, bundle / folder)


analysis = Analysis(
    [str(ROOT / "muxdesk/__main__.py")],
    pathex=[str(ROOT)],
    datas=[(str(ROOT / "resources"), "muxdesk/_resources"), *FOR_HOSTS, *copy_metadata("muxdesk", recursive=True), *collect_data_files("chardet")],
    binaries=collect_dynamic_libs("pyghostty"),
    # Much is imported by name, on first use, to keep start-up short.
    hiddenimports=[
        *collect_submodules("muxdesk"),
        *collect_submodules("genai_prices", filter=lambda name: "cli" not in name and "__main__" not in name),
        # Their compiled parts import each other, which PyInstaller cannot see.
        *collect_submodules("chardet"),
        *collect_submodules("rapidfuzz", filter=lambda name: "__pyinstaller" not in name),
        "anthropic",
        "openai",
        "socksio",
    ],
    excludes=["tkinter", "mypy", "hypothesis", "pytest", "setuptools", "rich", "PySide6.QtQml"],
)
program = EXE(
    PYZ(analysis.pure),
    [not_for_the_service(script) for script in analysis.scripts],
    exclude_binaries=True,
    name="muxdesk",
    console=sys.platform != "darwin",
    # Without one, a Mac's app is signed only for the machine that built it.
    codesign_identity=os.environ.get("CODESIGN_IDENTITY"),
    entitlements_file=str(ROOT / "packaging/entitlements.plist"),
)
files = [entry for entry in (*analysis.binaries, *analysis.datas) if is_needed(entry[0])]
# pip notes there the path of the checkout that the bundle was built from.
files = [entry for entry in files if not entry[0].endswith("direct_url.json")]
folder = COLLECT(program, files, name="muxdesk")

if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="muxdesk.app",
        icon=mac_icon(),
        bundle_identifier="app.muxdesk.muxdesk",
        version=__version__,
        info_plist={
            "NSHighResolutionCapable": True,
            "LSMinimumSystemVersion": "14.0",
            "NSLocalNetworkUsageDescription": "To reach your model servers and hosts on this network.",
            # So that a folder can be dropped on its icon.
            "CFBundleDocumentTypes": [
                {"CFBundleTypeRole": "Viewer", "LSHandlerRank": "Alternate", "LSItemContentTypes": ["public.folder"]}
            ],
        },
    )
else:
    add_desktop_files(Path(DISTPATH, "muxdesk"))
