from pathlib import Path

from uav_matcher.config import RuntimeSettings
from uav_matcher.features.tensorrt import tensorrt_options


def test_an_engine_is_reused_only_while_all_that_it_was_built_for_stays(tmp_path):
    def folder(model=b"a", fp16=True):
        runtime = RuntimeSettings(fp16=fp16, engine_cache=str(tmp_path / "cache"))
        options = tensorrt_options(model, runtime, tmp_path)
        assert options["trt_fp16_enable"] == str(fp16)
        return Path(options["trt_engine_cache_path"])

    folders = [folder(), folder(b"b"), folder(fp16=False)]
    assert folder() == folders[0]
    for name in ("usr/lib/aarch64-linux-gnu/libnvinfer.so.10.3.0", "proc/device-tree/model"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
        folders.append(folder())
    assert len({folder for folder in folders if folder.is_dir()}) == 5
