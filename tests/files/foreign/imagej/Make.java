// Writes the files beside it, with ImageJ 1.53t: java -Djava.awt.headless=true -cp ij.jar Make.java
// Voxels are 30 x 20 x 10 um, and voxel number n has the value n - 100, or n / 2 + 3 if it is calibrated.

import ij.IJ;
import ij.ImagePlus;
import ij.io.FileSaver;
import ij.measure.Calibration;

public class Make {
    static ImagePlus stack(String type, int first) {
        ImagePlus image = IJ.createImage("", type, 7, 6, 5);
        for (int n = 0; n < 210; n++) image.getStack().getProcessor(n / 42 + 1).set(n % 42, first + n);
        Calibration calibration = image.getCalibration();
        calibration.pixelWidth = 30;
        calibration.pixelHeight = 20;
        calibration.pixelDepth = 10;
        calibration.setUnit("um");
        return image;
    }

    public static void main(String[] arguments) {
        ImagePlus signed = stack("16-bit black", 32768 - 100);
        signed.getCalibration().setSigned16BitCalibration();
        new FileSaver(signed).saveAsTiffStack("signed.tif");

        ImagePlus calibrated = stack("8-bit black", 0);
        calibrated.getCalibration().setFunction(Calibration.STRAIGHT_LINE, new double[] {3, 0.5}, "density");
        new FileSaver(calibrated).saveAsTiffStack("calibrated.tif");
        System.exit(0);
    }
}
