//! Photos as feeds.

use std::io::Cursor;

use image::{DynamicImage, ImageEncoder, ImageFormat, Rgb, RgbImage, codecs::png::PngEncoder};
use serde_json::json;
use testkit::onnx::{FLOAT, Graph, UINT8};

use crate::feeds::showing;
use crate::workspace::{Workspace, numbers};

const AS_IT_IS: &str = r#"{"do_normalize": false, "do_rescale": false}"#;

/// Red counts the columns, and green the rows.
fn ramp(width: u8, height: u8) -> DynamicImage {
    RgbImage::from_fn(width.into(), height.into(), |x, y| Rgb([x as u8, y as u8, 200])).into()
}

fn encoded(photo: &DynamicImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    photo.write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn with_model(element: i32, shape: &str) -> Workspace {
    let work = Workspace::new();
    let graph = Graph::new().input("x", element, shape).node("Shape", "x", "size");
    let graph = graph.integers("flat", &[1], &[-1]).node("Reshape", "x flat", "pixels");
    work.write("m.onnx", showing(graph, &["x", "size", "pixels"])).write("c.json", AS_IT_IS);
    work
}

/// The greatest value at each index of a tensor's axis.
#[track_caller]
fn highs(work: &Workspace, feeds: &str, tensor: &str, axis: isize) -> Vec<f64> {
    let options = format!("--method minmax --include {tensor}.float --axis {axis}");
    let result = work.json(&format!("calibrate {feeds} --model m.onnx {options}"));
    numbers(&result["tensors"][format!("{tensor}.float")]["high"])
}

#[test]
fn the_layout_is_the_models() {
    let [planar, packed] =
        [[0, 1, 0, 0, 200, 200], [0, 0, 200, 1, 0, 200]].map(|p| p.map(f64::from));
    for (element, shape, expected) in [
        (FLOAT, "n,3,h,w", &planar[..]),
        (FLOAT, "n,c,h,w", &planar),
        (FLOAT, "3,h,w", &planar),
        (FLOAT, "1,h,w,3", &packed),
        (UINT8, "n,h,w,channels", &packed),
        (FLOAT, "n,1,h,w", &[23.0, 23.0]),
    ] {
        let work = with_model(element, shape);
        work.write("a.png", encoded(&ramp(2, 1), ImageFormat::Png));
        assert_eq!(highs(&work, "a.png --preprocess c.json", "pixels", 0), expected, "{shape}");
    }
}

#[test]
fn every_kind_of_file_gives_the_same_pixels() {
    let (work, photo) = (with_model(FLOAT, "n,3,h,w"), ramp(3, 2));
    let pixels = |name: &str, bytes: Vec<u8>| {
        highs(work.write(name, bytes), &format!("{name} --preprocess c.json"), "pixels", 0)
    };
    let png = |photo: DynamicImage| encoded(&photo, ImageFormat::Png);
    let expected = pixels("a.png", png(photo.clone()));
    assert_eq!(pixels("a.webp", encoded(&photo, ImageFormat::WebP)), expected);
    assert_eq!(pixels("a.bmp", encoded(&photo, ImageFormat::Bmp)), expected);
    assert_eq!(pixels("a.tif", encoded(&photo, ImageFormat::Tiff)), expected);
    assert_eq!(pixels("misnamed.JPG", png(photo.to_rgba8().into())), expected);
    assert_eq!(pixels("a.png", png(photo.to_rgb16().into())), expected);
    let grey = photo.grayscale();
    assert_eq!(
        pixels("a.png", png(grey.to_luma16().into())),
        pixels("a.png", png(grey.to_rgb8().into()))
    );

    // EXIF orientation 6: to be turned clockwise.
    let (mut turned, exif) =
        (Vec::new(), b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0");
    let mut encoder = PngEncoder::new(&mut turned);
    encoder.set_exif_metadata(exif.into()).unwrap();
    photo.rotate270().write_with_encoder(encoder).unwrap();
    assert_eq!(pixels("a.png", turned), expected);
}

#[test]
fn a_configuration_resizes_crops_and_normalises() {
    let work = with_model(FLOAT, "n,3,h,w");
    work.write("a.png", encoded(&ramp(9, 4), ImageFormat::Png));
    let with = |mut config: serde_json::Value, tensor, axis| {
        config["do_normalize"] = config.get("image_mean").is_some().into();
        highs(work.write("c.json", config.to_string()), "a.png --preprocess c.json", tensor, axis)
    };
    for (config, size) in [
        (json!({"size": {"shortest_edge": 6}}), [6.0, 13.0]),
        (json!({"size": {"shortest_edge": 8, "longest_edge": 12}}), [5.0, 12.0]),
        (json!({"size": {"height": 5, "width": 7}, "resample": 3}), [5.0, 7.0]),
        (json!({"size": 6, "feature_extractor_type": "ViTFeatureExtractor"}), [6.0, 6.0]),
        (json!({"size": {"shortest_edge": 6}, "crop_pct": 0.5}), [6.0, 6.0]),
    ] {
        assert_eq!(with(config.clone(), "size", 0)[2..], size, "{config}");
    }
    // The columns 3 and 4 and the rows 1 and 2 are left.
    let config = json!({"do_center_crop": true, "crop_size": 2, "rescale_factor": 0.5,
        "image_mean": [1, 0, 50], "image_std": [0.25, 2, 10]});
    assert_eq!(with(config, "x", 1), [4.0, 0.5, 5.0]);
    for (config, cause) in
        [("{}", "image_mean"), (r#"{"do_pad": true}"#, "do_pad"), ("[", "c.json")]
    {
        let run =
            work.write("c.json", config).run("calibrate a.png --model m.onnx --preprocess c.json");
        run.rejects_input(&[cause]);
    }
}

#[test]
fn a_folder_is_searched_whole_and_sized_for_the_model() {
    let work = with_model(FLOAT, "2,3,7,7");
    let white = RgbImage::from_pixel(16, 24, Rgb([255; 3])).into();
    for name in ["d/a.jpg", "d/cats/b.jpeg", "d/cats/more/c.jpg"] {
        work.write(name, encoded(&white, ImageFormat::Jpeg));
    }
    work.write("d/labels.txt", "cat").write("d/cats/._b.jpeg", "hidden");
    let line = "calibrate d --model m.onnx";
    work.run(line).rejects_input(&["--preprocess imagenet"]);
    work.run(&format!("{line} --preprocess imagenet")).ok().says(&["1 of 3 samples", "labels.txt"]);
    let expected = [0.515 / 0.229, 0.544 / 0.224, 0.594 / 0.225].map(|x: f64| f64::from(x as f32));
    assert_eq!(highs(&work, "d --preprocess imagenet", "x", 1), expected);
}

#[test]
fn a_damaged_or_vast_photo_is_named() {
    let (work, photo) = (with_model(FLOAT, "n,3,h,w"), ramp(200, 200));
    let [jpeg, png, webp] =
        [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::WebP].map(|f| encoded(&photo, f));
    let mut vast = png.clone();
    vast[16..33].copy_from_slice(b"\0\x01\x86\xa0\0\x01\x86\xa0\x08\x02\0\0\0\x27\x30\x9c\x9f");
    for (bytes, cause) in [
        (&jpeg[..jpeg.len() - 500], "damaged"),
        (&jpeg[..100], "damaged"),
        (&png[..png.len() / 2], "damaged"),
        (&webp[..webp.len() / 2], "damaged"),
        (b"text", "not a JPEG"),
        (b"", "empty"),
        (&vast, "100000 × 100000: 10000000000 pixels, over the limit"),
    ] {
        let run =
            work.write("d/a.jpg", bytes).run("calibrate d --model m.onnx --preprocess c.json");
        run.rejects_input(&["a.jpg", cause]);
    }
}

/// The sizes are those that transformers 5.27 gives.
#[test]
fn what_a_configuration_leaves_out_is_its_classes_default() {
    let work = with_model(FLOAT, "n,3,h,w");
    work.write("a.png", encoded(&ramp(90, 60), ImageFormat::Png));
    for (class, mut config, size) in [
        ("CLIPFeatureExtractor", json!({"size": 24, "crop_size": 20}), [20, 20]),
        ("BeitImageProcessor", json!({"size": 24, "crop_size": 20}), [24, 24]),
        ("ConditionalDetrFeatureExtractor", json!({"size": 40, "max_size": 50}), [33, 50]),
        ("DeformableDetrImageProcessorFast", json!({"size": 40, "do_pad": true}), [40, 60]),
        ("YolosImageProcessor", json!({"size": 40}), [32, 48]),
        ("PPOCRV5ServerDetImageProcessor", json!({}), [64, 96]),
        ("PPOCRV5ServerRecImageProcessor", json!({}), [48, 320]),
        (
            "DPTImageProcessor",
            json!({"size": 28, "keep_aspect_ratio": true, "ensure_multiple_of": 14}),
            [28, 42],
        ),
        ("SamImageProcessor", json!({"size": {"longest_edge": 30}, "pad_size": 32}), [32, 32]),
    ] {
        config["image_processor_type"] = class.into();
        work.write("c.json", config.to_string());
        assert_eq!(
            highs(&work, "a.png --preprocess c.json", "size", 0)[2..],
            size.map(f64::from),
            "{class}"
        );
    }
    // Perceiver crops first, here to the columns 30 to 59 and the rows 15 to 44.
    let config = json!({"image_processor_type": "PerceiverImageProcessor", "size": 30, "crop_size": 60,
        "do_rescale": false, "do_normalize": false});
    work.write("c.json", config.to_string());
    assert_eq!(highs(&work, "a.png --preprocess c.json", "x", 1), [59.0, 44.0, 200.0]);

    work.write("c.json", r#"{"image_processor_type": "Qwen2VLImageProcessor"}"#);
    let run = work.run("calibrate a.png --model m.onnx --preprocess c.json");
    run.rejects_input(&["c.json", "Qwen2VLImageProcessor", ".npy"]);
}

#[test]
fn the_configuration_beside_the_model_is_used_and_kept() {
    let work = with_model(FLOAT, "n,3,h,w");
    work.write("d/0.bmp", encoded(&ramp(3, 2), ImageFormat::Bmp));
    work.write("processor_config.json", format!(r#"{{"image_processor": {AS_IT_IS}}}"#));
    assert_eq!(highs(&work, "d", "x", 1), [2.0, 1.0, 200.0]);
    work.run("calibrate d --model m.onnx -o processor_config.json")
        .rejects_input(&["is the input"]);
}

#[test]
fn a_file_of_another_kind_is_told_what_the_model_takes() {
    let work = with_model(FLOAT, "n,3,h,w");
    work.write("d/a.gif", "GIF89a").write("a.csv", "text\nwords");
    for feeds in ["d", "d/a.gif", "a.csv"] {
        let run = work.run(&format!("calibrate {feeds} --model m.onnx"));
        run.rejects_input(&[
            feeds,
            "this model takes photos (JPEG, PNG, WebP, BMP or TIFF), or arrays",
        ]);
    }
}
