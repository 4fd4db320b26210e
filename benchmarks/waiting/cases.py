"""The work that is timed. It runs in a folder beside the inputs, where `model` is a design."""

from jaxspec.datasets.cave import TEST_SCENES

# They are named, as an older version would test on fewer.
_CAVE = f"design --filters roscolux --scenes cave --test {' '.join(TEST_SCENES)}"

COMPARED = {
    "design": "design --out model",
    "design, another seed": "design --seed 1 --out out",
    "design, CAVE": f"{_CAVE} --out out",
    "design, CAVE, 4x4": f"{_CAVE} --tile 4x4 --count 8 --out out",
    "design --quick, a library": "design --quick --library ../library.csv --task colour --out out",
    "reconstruct, 12 megapixels": "reconstruct large.tif --model model --out out",
    "reconstruct, 200 frames of 64 x 64": "reconstruct frames --model model --out out",
    "reconstruct, those as one frame": "reconstruct together.npy --model model --out out",
    "design --quick, 241 bands": "design --quick --wavelengths 400:700:1.25 --out out",
    "design --quick, 8x8": "design --quick --tile 8x8 --count 16 --out out",
}
"""The commands that an older version is timed on too."""

WARM_ONLY = "design, another seed"
"""It follows `design`, in that one's cache."""

_TINY_PRETRAINING = "--cameras 24 --painted 2 --epochs 1 --steps-per-epoch 20 --width 16"

_VIDEO = "reconstruct video.tif --model model --white white.tif --dark dark.tif"
_CHART = "--photo chart.tif --corners 20 20 220 20 220 140 20 140"

COMMANDS = COMPARED | {
    "design, a rig": "design --filters roscolux --behind nikon5100 --count 2 --out out",
    "reconstruct, 24 megapixels": "reconstruct huge.tif --model model --out out",
    "reconstruct --white, 2 megapixels": f"{_VIDEO} --out out",
    "reconstruct, by tile": f"{_VIDEO} --resolution tile --out out",
    "demosaic, 64 x 64": "demosaic frames/0_0.npy --tile 2x2 --out out",
    "demosaic, 2 megapixels": "demosaic video.tif --tile 2x2 --out out",
    "map, 64 x 64": "map ../small.hdr --task index:700,640 --out out",
    "map, 3 megapixels": "map ../large.hdr --task index:700,640 colour --out out",
    "inspect --region, 3 megapixels": "inspect ../large.hdr --region 100 100 900 700",
    "calibrate chart --camera": f"calibrate chart --camera model {_CHART} --out out",
    "tradeoff, one point": "tradeoff --counts 4 --tiles 2x2 --noises 0.005 --out out",
    "tradeoff, six": "tradeoff --counts 4 6 --tiles 3x3 --out out",
    "train, demo": "train --config demo --out out",
    "train, 40 scenes": "train --config demo --scenes ../scenes --training.epochs 2 --out out",
    "simulate, 64 x 64": "simulate ../small.hdr --model model --out out",
    "simulate, 3 megapixels": "simulate ../large.hdr --model model --out out",
    "reconstruct, a photo of 2 megapixels": "reconstruct ../photo.jpg --model srgb --out out",
    "evaluate, 64 x 64": "evaluate --model model --scenes ../small.hdr --out out",
    "evaluate, 40 scenes": "evaluate --model model --scenes ../scenes --out out",
    "calibrate curves": "calibrate curves --curves ../channels.csv --tile '0 1/2 3' --out out",
    "calibrate chart": "calibrate chart --photo ../chart.png --out out",
    "calibrate pairs": "calibrate pairs --photos ../pair.png --cubes ../scenes/0.npy --out out",
    "inspect, a table": "inspect ../library.csv",
    "inspect, 3 megapixels": "inspect ../large.hdr",
    "convert, 64 x 64": "convert ../small.hdr out/cube.h5",
    "convert, 3 megapixels": "convert ../large.hdr out/cube.h5",
    "view, 64 x 64": "view ../small.hdr --out out/cube.html",
    "view, 3 megapixels": "view ../large.hdr --out out/cube.html",
    "study cost": "study cost --scenes synthetic --out out",
    "fit-prior": "fit-prior --out out/prior.h5",
    "pretrain, 20 steps": f"pretrain {_TINY_PRETRAINING} --out out",
}

_SYSTEM = "system = js.load('model')"
_CUBE = "cube = js.read_cube('../{}.hdr')"

_FRAME = "import imagecodecs; frame = imagecodecs.imread('video.tif') / 65535"
_SET_UP = "js.flat_field('model', 'white.tif', 'dark.tif'{})"
_RECOVER = f"{_FRAME}; system = {_SET_UP}"
_FUNCTION = (
    "js.linear_camera(lambda cube: cube[:, 1:, :8] + cube[:, :-1, 20:28], js.VISIBLE, 0.002)"
)
_SOLVER = f"camera = {_FUNCTION}; system = js.fit_reconstructor(camera)"
_NO_TRUTH = "lambda estimate, readings, operator: ((operator(estimate) - readings) ** 2).mean()"

FUNCTIONS = {
    "demosaic, 64 x 64": (_FRAME, "js.demosaic(frame[:64, :64], (2, 2))"),
    "demosaic, 2 megapixels": (_FRAME, "js.demosaic(frame, (2, 2))"),
    "flat_field, with references": ("", _SET_UP.format("")),
    "recover, 2 megapixels": (_RECOVER.format(""), "system.recover(frame)"),
    "recover, by tile": (_RECOVER.format(", resolution='tile'"), "system.recover(frame)"),
    "linear_camera": ("", _FUNCTION),
    "evaluate, a function, 64 x 64": (_SOLVER, "js.evaluate(system, '../small.hdr')"),
    "evaluate, a function, 384 x 384": (_SOLVER, "js.evaluate(system, '../scenes/0.npy')"),
    "train, on frames": (
        _SYSTEM,
        f"js.train('compact', system.camera, frames='frames', loss={_NO_TRUTH}, steps=200)",
    ),
    "load_scenes, 40": ("", "js.load_scenes('../scenes')"),
    "load_library": ("", "js.load_library('../library.csv')"),
    "load_filters": ("", "js.load_filters('roscolux')"),
    "load_lights": ("", "js.load_lights('../channels.csv')"),
    "load_camera": ("", "js.load_camera('nikon5100')"),
    "build_camera, band_passes": ("", "js.build_camera(js.band_passes([450, 550, 650], 80))"),
    "design_camera": ("", "js.design_camera('generic')"),
    "fit_reconstructor": (_SYSTEM, "js.fit_reconstructor(system.camera)"),
    "calibrate_camera": ("", "js.calibrate_camera('../channels.csv', [[0, 1], [2, 3]])"),
    "flat_field": ("", "js.flat_field('model', illuminant='3200K')"),
    "train, 200 steps": ("", "js.train('compact', js.load_camera('srgb'), 'synthetic', steps=200)"),
    "evaluate, 64 x 64": (_SYSTEM, "js.evaluate(system, '../small.hdr')"),
    "evaluate, 3 megapixels": (_SYSTEM, "js.evaluate(system, '../large.hdr')"),
    "save": (_SYSTEM, "js.save(system, 'out')"),
    "load": ("", "js.load('model')"),
    "read_cube, 64 x 64": ("", _CUBE.format("small")),
    "read_cube, 3 megapixels": ("", _CUBE.format("large")),
    "write_cube, 64 x 64": (_CUBE.format("small"), "js.write_cube('out/cube.h5', cube)"),
    "write_cube, 3 megapixels": (_CUBE.format("large"), "js.write_cube('out/cube.h5', cube)"),
}
"""What to do first, which is not timed, and the call."""
